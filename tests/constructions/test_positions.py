import pytest

from narrowproof.constructions import parse, trace


def values(text, word):
    return [int(value) for value in trace(parse(text), word)["v"]]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("pos_even", [0, 1, 0, 1, 0, 1]),
        ("#pos_even", [0, 1, 1, 2, 2, 3]),
        ('#[pred] "a"', [0, 0, 1, 0, 1, 1]),
        ('#[pred] !"a"', [0, 0, 0, 1, 0, 0]),
        ("#[pred4] true", [0, 0, 0, 0, 0, 1]),
        ("#[pred0] true", [0, 1, 1, 1, 1, 1]),
        ("#[pred9] true", [0, 0, 0, 0, 0, 0]),
    ],
)
def test_positions_count_from_the_first_token_and_bos_is_never_seen(expression, expected):
    imports = "#import pos_even\n#import pred // one back\n  #import pred0, pred4 pred9"
    assert values(f'{imports}\nv = {expression}\nok = "b"\n#alphabet "a" "b"', "abaab") == expected
