import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbtfuse import InputError
from rgbtfuse.media.profiles import PROFILES, decode_boson, decode_infiray, decode_lepton


def test_a_real_tc001_frame_gives_its_temperatures(shared):
    raw = shared / "data/wild/tc001/TC00120240122-131607.raw"
    frame = decode_infiray(np.fromfile(raw, "<u2", offset=8).reshape(384, 256))
    assert frame.counts.shape == (192, 256)
    assert (frame.celsius().min(), frame.celsius().max()) == pytest.approx((16.0, 44.5), abs=0.06)


@pytest.mark.parametrize(("width", "height", "delivered"), [(160, 120, 122), (80, 60, 63)])
@pytest.mark.parametrize(("fine", "count"), [(1, 30015), (0, 3002)])
def test_lepton_telemetry_gives_units_and_shutter(width, height, delivered, fine, count):
    words = np.zeros((delivered, width), np.uint16)
    words[:height] = count
    row_a, _, row_c = words[height:].reshape(-1, 80)[:3]
    row_c[48:50] = 1, fine
    frame = decode_lepton(words)
    assert frame.celsius() == pytest.approx(np.full((height, width), 27), abs=0.06)
    for state, closed in enumerate([False, False, True, False]):
        row_a[3] = state << 4 | 8
        assert decode_lepton(words).shutter_closed == closed


@pytest.mark.parametrize("shape", [(120, 160), (60, 80)])
def test_a_lepton_without_telemetry_keeps_every_row_and_claims_no_units(shape):
    frame = decode_lepton(np.ones(shape, np.uint16))
    assert frame.counts.shape == shape
    with pytest.raises(InputError, match="counts, not temperatures"):
        frame.celsius()


@pytest.mark.parametrize(("where", "first_row"), [("top", 2), ("bottom", 0)])
def test_boson_telemetry_is_cut_from_the_chosen_end(where, first_row):
    words = np.repeat(np.arange(258, dtype=np.uint16)[:, None], 320, axis=1)
    assert decode_boson(words, where).counts[:, 0].tolist() == list(range(first_row, first_row + 256))


@given(
    st.sampled_from([(name, size) for name in PROFILES for size in PROFILES[name].sizes]), st.integers(0, 99)
)
def test_any_content_decodes_to_a_sensor_size(mode, seed):
    name, size = mode
    width, height = map(int, size.split("x"))
    words = np.random.default_rng(seed).integers(0, 65536, (height, width), np.uint16)
    sensors = {(60, 80), (120, 160), (256, 320), (512, 640), (192, 256)}
    assert PROFILES[name].decode(words).counts.shape in sensors
