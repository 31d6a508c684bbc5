import pytest

from narrowproof.constructions import InputError, accepts, load_program, parse, trace

CLEAN = '#alphabet "x" "y"\nlead = #"x" - #"y"\nok = #(lead < 0) == 0 && !"y"\n'


def value(expression, word="aab"):
    return trace(parse(f'#alphabet "a" "b"\nv = {expression}\nout = true'), word)["v"][-1]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("3 - 1 + 1", 3),
        ('2 * #"a" + #"b"', 5),
        ('#"a" * 3', 6),
        ('(1 - 4) * #"a"', -6),
        ('-#"a" - -1', -1),
        ('!"b" && "a"', False),
        ('"b" || "a" && false', True),
        ('!#"a" < 1', True),
        ('# !"a" + 1', 2),
        ("#true", 3),
        ("1 if false else 2 if true else 3", 2),
        ("1 + 1 if false else 2 + 2", 4),
        ('min(#"a", -4) + max(#"a", #"b")', -2),
        ("(1 +\n  2 // two\n)", 3),
        ("007", 7),
    ],
)
def test_precedence(expression, expected):
    assert value(expression) == expected


def test_names_may_start_like_keywords():
    program = parse('alphabet = "a"\nminimum = #alphabet\niffy = minimum > 0\nimportant = iffy')
    assert accepts(program, "a")


def test_directives_and_imports_are_not_reserved():
    program = parse('import = "a"\noutput = #import > 0\npos_even = #output > 1\npred = pos_even')
    assert [accepts(program, word) for word in ("a", "aa")] == [False, True]


def test_alphabet_defaults_to_the_tokens_in_order_of_mention():
    assert parse('ok = #"z" > #"é" && !"<eos>"').alphabet == ("z", "é", "<eos>")


def test_escapes():
    assert parse(r'ok = "\"" || "\\" || "\input" || "//"').alphabet == ('"', "\\", "\\input", "//")


def test_nodes_are_numbered_in_reading_order_and_shared():
    nodes = parse('v = #"b" if "a" else 2\nok = v > #"b"').nodes
    assert [(node.op, node.args) for node in nodes] == [
        ("token", ()),
        ("#", (0,)),
        ("token", ()),
        ("number", ()),
        ("if", (1, 2, 3)),
        (">", (4, 1)),
    ]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ('ok = #"a" +', "1:12", "the line ends"),
        ('ok = "a" & "b"', "1:10", "&&"),
        ('ok = "a" and "b"', "1:10", "&&"),
        ('ok = "a', "1:6", "closing quote"),
        ('x = (#"a" + 1\nok = x > 0', "1:5", "never closed"),
        ('ok = #"a" > 1)', "1:14", "brackets"),
        ('ok = #"a" = 1', "1:11", "=="),
        ('ok = 0 < #"a" < 3', "1:15", "chain"),
        ('ok = #[pred] "a" > 0', "1:8", "needs an #import"),
        ('ok = pos_even || "a"', "1:6", "needs an #import"),
        ('#import pos_even\nok = #[pos_even] "a" > 0', "2:8", "no guard"),
        ('#import pos_even\npos_even = "a"', "2:1", "is imported"),
        ('pos_even = "a"\n#import pos_even', "2:1", "already defined"),
        ('#import pred1001\nok = #[pred1001] "a" > 0', "2:6", "limit of 1,000"),
        ("#import pred\nok = #[pred] 1 > 0", "2:14", "needs a Boolean"),
        ("  #import pos_evn", "1:3", "did you mean 'pos_even'"),
        ('ok = "a"\n#output okk', "2:9", "did you mean 'ok'"),
        ('ok = #"a" > 0.5', "1:14", "integers"),
        ('ok "a"', "1:4", "expected ="),
        ('true = "a"', "1:1", "reserved"),
        ('3 = "a"', "1:1", "expected a statement"),
        ('ok = not "a"', "1:10", "write !"),
        ('ok = max(#"a", 1, 2) > 0', "1:17", "two counts"),
        ('ok = "a" "b"', "1:10", "expected an operator"),
        ("# a comment", "1:1", "//"),
        ("#import ../os.py", "1:1", "unknown import '../os.py'"),
        ('x = #"a"\nok = x && true', "2:6", "needs a Boolean"),
        ('ok = "a" + 1 > 0', "1:6", "needs a count"),
        ('ok = "a" == "b"', "1:6", "needs a count"),
        ('ok = #(#"a") > 0', "1:8", "needs a Boolean"),
        ('ok = "a" if true else "b"', "1:6", "needs a count"),
        ('ok = #"a"', "1:6", "the output"),
        ('ok = #"a" * #"b" > 0', "1:11", "multiply"),
        ('lead = #"a"\nok = laed > 0', "2:6", "did you mean 'lead'"),
        ("ok = ok", "1:6", "not defined"),
        ('ok = "a"\nok = "b"', "2:1", "already defined"),
        ('#alphabet "a"\nok = "b"', "2:6", "not in the #alphabet"),
        ('#alphabet "a" "a"', "1:15", "twice"),
        ('#alphabet "a"\n#alphabet "b"', "2:1", "already declared"),
        ('ok = "a b"', "1:6", "no spaces"),
        ('ok = ""', "1:6", "visible"),
        ("ok = true", "1:1", "no token"),
        ("// nothing\n", "1:1", "no statement"),
        ('ok = "a" // \ud800', "1:13", "Unicode"),
    ],
)
def test_an_error_shows_the_line_a_caret_and_the_cause(text, place, cause):
    with pytest.raises(InputError) as caught:
        parse(text, "p.cr")
    head, shown, caret = str(caught.value).split("\n")
    line, column = map(int, place.split(":"))
    assert head.startswith(f"p.cr:{place}: ") and cause in head
    assert shown[2:] == text.split("\n")[line - 1].replace("\ud800", " ")
    assert caret == " " * (column + 1) + "^"


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda n: "ok = " + "(" * n + '"a"' + ")" * n, 1000),
        (lambda n: "ok = " + "!" * (n - 1) + '"a"', 20_000),
        (lambda n: "#alphabet " + " ".join(f'"t{i}"' for i in range(n)) + "\nok = true", 1000),
        (lambda n: f'ok = {n} * #"a" > 0', 10**18),
        (lambda n: 'ok = "a" //'.ljust(n, "x"), 1_000_000),
    ],
)
def test_limits(make, limit):
    assert parse(make(limit)).nodes
    with pytest.raises(InputError, match="limit"):
        parse(make(limit + 1))


def test_a_huge_number_is_refused_without_converting_it():
    with pytest.raises(InputError, match="limit"):
        parse('ok = #"a" > ' + "9" * 100_000)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " // note\u2028").encode(),
        CLEAN.replace(" ", "\t").encode(),
        CLEAN.replace(" ", "\u00a0").encode(),
        CLEAN.replace('"x"', "“x”").encode(),
        CLEAN.rstrip().encode(),
    ],
)
def test_files_as_editors_save_them(tmp_path, data):
    (tmp_path / "p.cr").write_bytes(data)
    assert load_program(tmp_path / "p.cr").nodes == parse(CLEAN).nodes


def test_unreadable_programs(tmp_path):
    (tmp_path / "latin.cr").write_bytes('\nok = "é"'.encode("latin-1"))
    for name, cause in (
        (tmp_path / "latin.cr", ":2: is not UTF-8"),
        (tmp_path, "is a folder"),
        ("dyck", "did you mean 'dyck1'"),
        ("x" * 5000, "neither a file nor a built-in"),
        ("dyck1:3", "no parameter"),
        ("dyck1-depth:0", "depth=0"),
        ("alternating:many", "blocks='many'"),
        ('piecewise:a"', "letters"),
    ):
        with pytest.raises(InputError, match=cause):
            load_program(name)


def test_same_as_ignores_names_and_order_only():
    program = parse('a = #"a"\nb = #"b"\nok = a > b')
    assert program.same_as(parse('y = #"b" // first\nunused = y + 1\nout = #"a" > y'))
    assert not program.same_as(parse('ok = #"b" > #"a"'))
    assert not program.same_as(parse('#alphabet "a" "b" "c"\nok = #"a" > #"b"'))
