import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bubbletool import InputError
from bubbletool.verdict import Doubt, Verdict

doubts = st.builds(
    Doubt,
    st.text(),
    st.text(),
    st.lists(st.sampled_from(["u", "p"])).map(tuple),
    st.lists(st.integers(0, 11)).map(tuple),
)


@given(st.lists(doubts, max_size=3))
def test_a_verdict_is_the_same_after_a_trip_through_json(some):
    verdict = Verdict(tuple(some), 12)
    assert Verdict.restored(json.loads(json.dumps(verdict.stored()))) == verdict


@pytest.mark.parametrize(
    ("doubt", "failed", "unusable"),
    [
        (Doubt("Blur.", frames=(4, 5, 8)), False, False),
        (Doubt("Blur.", frames=(4, 5, 8, 9)), True, False),
        (Doubt("Blur.", frames=tuple(range(12))), True, True),
        (Doubt("Noise.", fields=("p",)), True, False),
        (Doubt("Wrong."), True, True),
    ],
)
def test_what_fails_and_what_stops_a_reader(doubt, failed, unusable):
    verdict = Verdict((doubt,), frame_count=12)
    assert (verdict.sound, verdict.failed, verdict.unusable) == (False, failed, unusable)
    if unusable:
        with pytest.raises(
            InputError, match=f"a.nc has failed its verdict. {doubt.cause}.*--despite-verdict"
        ):
            verdict.refuse_if_unusable("a.nc")
