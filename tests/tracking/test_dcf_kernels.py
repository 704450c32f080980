"""Each kernel of the correlation filters against its equations in NumPy, or against OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbtfuse.tracking.contract import View
from rgbtfuse.tracking.dcf import solver
from rgbtfuse.tracking.dcf.features import Features, intensity_channels, soft_colour_bins
from rgbtfuse.tracking.dcf.fourier import Fourier, correlate, from_channels
from rgbtfuse.tracking.dcf.response import add, find_peak, from_grid, on_grid
from rgbtfuse.tracking.dcf.sampling import Sampler
from tests.tracking import dcf_reference as reference

seeds = st.integers(0, 2**32 - 1)


def channels_last(maps, count):
    flat = np.concatenate(list(maps), axis=2)
    assert not flat[..., count:].any(), "spare lanes must stay zero"
    return flat[..., :count]


def picture(seed, height, width, planes):
    """Noise of a random contrast, so that flat areas, ties and upright gradients all occur."""
    rng = np.random.default_rng(seed)
    levels = rng.choice([2, 5, 256])
    return (
        rng.integers(0, levels, (height, width, planes)) * rng.integers(1, 255 // (levels - 1) + 1)
    ).astype(np.uint8)


def cut(image, region, columns, rows, average):
    sampler = Sampler(View.of(image))
    sampler.cover(region)
    return sampler.cut(region, columns, rows, average=average).transpose(1, 2, 0)


@given(seeds, st.integers(12, 70), st.integers(12, 70), st.sampled_from([1, 3]), st.sampled_from([2, 4, 6]))
def test_hog(seed, height, width, planes, cell):
    image = picture(seed, height, width, planes)
    maps = Features(cell, gradients=True)(image.transpose(2, 0, 1))
    np.testing.assert_allclose(channels_last(maps, 31), reference.hog(image, cell), atol=2e-6)


def test_hog_of_an_even_slope_fills_one_direction():
    ramp = np.tile(np.arange(0, 120, 3, dtype=np.uint8), (1, 40, 1))
    expected = np.zeros(31)
    expected[[0, 18]], expected[27:] = 4 * 0.2 / 2, 0.2357 * 0.2
    np.testing.assert_allclose(
        channels_last(Features(4, gradients=True)(ramp), 31)[5, 5], expected, atol=1e-6
    )


@given(seeds, st.integers(8, 70), st.integers(8, 70), st.sampled_from([1, 3]), st.sampled_from([1, 4, 6]))
def test_pooled_tables_and_grey_level(seed, height, width, planes, cell):
    image = picture(seed, height, width, planes)
    palette = soft_colour_bins() if planes == 3 else intensity_channels()
    maps = Features(cell, palette=palette, grey_level=True)(image.transpose(2, 0, 1))
    table = palette.table[:, : palette.channels]
    expected = np.dstack([reference.looked_up(image, table, cell), reference.grey_level(image, cell)])
    np.testing.assert_allclose(channels_last(maps, palette.channels + 1), expected, atol=2e-6)


@given(
    seeds, st.integers(-90, 90), st.integers(-90, 90), st.integers(2, 200), st.integers(2, 50), st.booleans()
)
def test_patches_equal_opencv_on_a_replicated_border(seed, left, top, length, side, average):
    image = picture(seed, 47, 61, 1 + 2 * (seed % 2))
    how = cv2.INTER_AREA if average and length > side else cv2.INTER_LINEAR
    ours = cut(image, (left, top, length, length), side, side, average)
    region = reference.crop(image, left, top, length, length).astype(np.float32)
    expected = np.atleast_3d(cv2.resize(region, (side, side), interpolation=how))
    # Enlarging, OpenCV repeats the region's border, where we read the frame's next pixel.
    edge = -(-side // (2 * length)) if side > length else 0
    inner = np.s_[edge : side - edge, edge : side - edge]
    np.testing.assert_allclose(ours[inner], expected[inner], atol=0.6)


@given(seeds, st.floats(-30, 60), st.floats(-30, 60), st.floats(1, 90), st.floats(1, 90), st.booleans())
def test_a_patch_does_not_depend_on_the_window_fetched(seed, left, top, width, height, average):
    image, region = picture(seed, 47, 61, 3), (left, top, width, height)
    whole = Sampler(View.of(image))
    whole.cover((0, 0, 61, 47))
    np.testing.assert_array_equal(
        cut(image, region, 21, 9, average), whole.cut(region, 21, 9, average=average).transpose(1, 2, 0)
    )


@given(seeds, st.integers(3, 65), st.integers(1, 40))
def test_transforms_and_correlation_equal_the_fft(seed, n, channels):
    rng = np.random.default_rng(seed)
    template, sample = rng.normal(size=(2, n, n, channels))
    window = np.hanning(n + 2)[1:-1]
    windowed = sample * np.outer(window, window)[..., None]
    plain = Fourier(np.ones(n))
    spectrum = Fourier(window).forward(from_channels(sample))
    np.testing.assert_allclose(channels_last(plain.inverse(spectrum), channels), windowed, atol=2e-5)
    expected = reference.ifft((reference.fft(template).conj() * reference.fft(windowed)).sum(axis=2))
    response = correlate(plain.forward(from_channels(template)), spectrum, n)
    np.testing.assert_allclose(on_grid(response, n), expected, atol=1e-5 * np.abs(expected).max())


@given(
    seeds, st.integers(8, 30), st.integers(2, 40), st.sampled_from(["mask", "cells", "cells and channels"])
)
def test_solver_equals_admm_as_written(seed, n, channels, rule):
    rng = np.random.default_rng(seed)
    sample, previous = rng.normal(size=(2, n, n, channels)) * np.array([0.2, 0.005])[:, None, None, None]
    mask, elements = rng.random((n, n)), sample.size
    cells, strongest = (
        solver.keeping_cells(n, 1 / elements),
        solver.keeping_channels(channels - 1, 5 / elements),
    )
    lesson, select = {
        "mask": (solver.Lesson(1e-3, solver.masking(mask), (1, 1.5, 2.25)), lambda p: p * mask[..., None]),
        "cells": (solver.Lesson(15, cells), lambda p: reference.keep(p, 2, n, 1)),
        "cells and channels": (
            solver.Lesson(16, solver.in_turn(cells, strongest)),
            lambda p: reference.keep(reference.keep(p, 2, n, 1), (0, 1), channels - 1, 5),
        ),
    }[rule]
    fourier = Fourier(np.ones(n))
    learned = solver.Solver(n, 1.3).solve(
        *(fourier.forward(from_channels(m)) for m in (sample, previous)), lesson
    )
    spectra = reference.fft(sample), reference.label(n, 1.3), reference.fft(previous)
    expected = reference.ifft(reference.solve(*spectra, lesson.inertia, lesson.penalties, select))
    ours = channels_last(fourier.inverse(learned), channels)
    np.testing.assert_allclose(ours, expected, atol=1e-5 * np.abs(expected).max())


@given(st.integers(21, 64), st.floats(-0.45, 0.45), st.floats(-0.45, 0.45))
def test_peak_of_a_gaussian_is_found_between_cells(n, x, y):
    across, down = ((np.arange(n) - place * n + n / 2) % n - n / 2 for place in (x, y))
    grid = np.exp(-np.add.outer(down**2, across**2) / (2 * 1.5**2)).astype(np.float32)
    assert find_peak(from_grid(grid), n) == pytest.approx((1, x, y), abs=1e-4)


def test_a_flat_response_has_its_peak_at_rest():
    assert find_peak(np.zeros((22, 22), np.float32), 21) == (0, 0, 0)


@given(seeds)
def test_responses_add_as_their_spectra_do(seed):
    fine, coarse = (np.random.default_rng(seed).normal(size=(n, n)).astype(np.float32) for n in (21, 13))
    expected = fine + reference.ifft(reference.enlarged(reference.fft(coarse), 21))
    np.testing.assert_allclose(on_grid(add([from_grid(fine), from_grid(coarse)]), 21), expected, atol=1e-5)
