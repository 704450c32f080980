import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import orthogonal_mp

from rgbtfuse.fusion.sparse.blocks import fuse_blocks
from rgbtfuse.fusion.sparse.ksvd import ksvd
from rgbtfuse.fusion.sparse.learning import (
    DictionarySettings,
    block_entropies,
    cosine_atoms,
    informative_blocks,
)
from rgbtfuse.fusion.sparse.pursuit import Dictionary


def dense(codes, atoms):
    table = np.zeros((len(codes.counts), atoms))
    for row, count, chosen, weights in zip(table, *codes, strict=True):
        row[chosen[:count]] = weights[:count]
    return table


@given(st.integers(0, 99), st.sampled_from([(128, 64), (40, 16), (200, 25)]), st.floats(0.2, 0.8))
def test_omp_equals_scikit_learn(seed, shape, tolerance):
    random = np.random.default_rng(seed)
    dictionary = Dictionary(random.normal(size=shape))
    signals = Dictionary(random.normal(size=(4, shape[1]))).atoms
    codes = dictionary.code(signals, tolerance)
    expected = orthogonal_mp(dictionary.atoms.T.astype(float), signals.T.astype(float), tol=tolerance**2).T
    np.testing.assert_allclose(dense(codes, shape[0]), expected, atol=1e-4)
    np.testing.assert_allclose(dictionary.decode(codes), expected @ dictionary.atoms, atol=1e-4)


def test_omp_gives_no_atom_to_a_signal_within_the_tolerance():
    codes = Dictionary(np.eye(4)).code(np.array([[0, 0, 0, 0], [0.1, 0, 0, 0.1], [0.1, 0, -3, 0]]), 0.15)
    np.testing.assert_array_equal(dense(codes, 4), [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, -3, 0]])


def test_omp_projects_on_a_dictionary_that_repeats_itself_and_spans_too_little():
    random = np.random.default_rng(0)
    basis, signals = random.normal(size=(5, 16)), random.normal(size=(50, 16))
    dictionary = Dictionary(np.vstack([basis, basis, random.normal(size=(20, 5)) @ basis]))
    expected = signals @ np.linalg.pinv(basis) @ basis
    np.testing.assert_allclose(dictionary.decode(dictionary.code(signals, 0)), expected, atol=1e-3)


def test_ksvd_finds_the_atoms_that_made_the_signals():
    random = np.random.default_rng(0)
    planted = Dictionary(random.normal(size=(32, 25))).atoms
    signals = np.einsum(
        "nk,nki->ni", random.normal(size=(2000, 2)), planted[random.integers(32, size=(2000, 2))]
    )
    signals = (signals + random.normal(0, 0.01, signals.shape)).astype(np.float32)
    learned = Dictionary(ksvd(signals, signals[:48], 0.4, 30)).atoms
    assert (
        np.mean(np.abs(planted @ signals[:48].T / np.linalg.norm(signals[:48], axis=1)).max(1) > 0.98) < 0.5
    )
    assert np.mean(np.abs(planted @ learned.T).max(axis=1) > 0.98) >= 0.9


@given(st.integers(0, 99), st.integers(1, 300))
def test_block_entropy(seed, levels):
    blocks = np.random.default_rng(seed).integers(levels, size=(5, 64)) - levels // 2
    expected = [stats.entropy(np.unique(block, return_counts=True)[1], base=2) for block in blocks]
    np.testing.assert_allclose(block_entropies(blocks / 255), expected, atol=1e-9)


def test_only_blocks_over_the_entropy_threshold_are_learned_from():
    random = np.random.default_rng(0)
    noise = random.normal(0, 0.1, (20, 20)).astype(np.float32)
    two_levels = np.sign(noise)
    assert len(informative_blocks([noise, two_levels], DictionarySettings(), random)) == 7 * 7
    assert len(informative_blocks([noise, two_levels], DictionarySettings(entropy_threshold=0), random)) == 98


@given(st.integers(1, 70), st.integers(1, 40), st.integers(1, 4), st.integers(2, 3))
def test_max_l1_block_by_block(height, width, step, sources):
    planes = np.random.default_rng(height).normal(0, 0.1, (sources, height, width)).astype(np.float32)
    dictionary = Dictionary(cosine_atoms(4))
    extra = [(0, max(4 - side, -(side - 4) % step)) for side in (height, width)]
    padded = np.pad(planes, [(0, 0), *extra], "reflect")
    sums, counts = np.zeros((2, *padded.shape[1:]))
    for y in range(0, len(sums) - 3, step):
        for x in range(0, sums.shape[1] - 3, step):
            codes = dense(dictionary.code(padded[:, y : y + 4, x : x + 4].reshape(-1, 16), 0.15), 16)
            sums[y : y + 4, x : x + 4] += (codes[np.abs(codes).sum(1).argmax()] @ dictionary.atoms).reshape(
                4, 4
            )
            counts[y : y + 4, x : x + 4] += 1
    expected = (sums / counts)[:height, :width]
    assert fuse_blocks(list(planes), dictionary, step, 0.15) == pytest.approx(expected, abs=1e-5)
