"""A refusal names every obstacle, and a flag only where it would help."""

import sureshot
from helpers.comparing import message
from helpers.one_node import floats, parse


def test_a_size_that_must_be_fixed_gets_the_flag_for_its_dimension():
    source = parse("g (float[batch, n, n] x) => (y) { y = Det(x) }")
    refusal = message(sureshot.compile, source)
    assert refusal.endswith("only a run decides it; add --dim n=N, with a size for N")
    assert "range" not in refusal
    assert 'give "n" one value in place of a range' in message(sureshot.compile, source, dims={"n": (1, 3)})
    assert sureshot.compile(source, dims={"n": 2}).run({"x": floats(5, 2, 2)})["y"].shape == (5,)


def test_a_size_that_the_data_sets_is_named_after_its_node():
    source = parse(
        """g (float[3] x) => (y) { found = NonZero(x) f = Cast<to = 1>(found) t = Transpose(f)
        m = MatMul(t, f) y = Det(m) }"""
    )
    refusal = message(sureshot.compile, source)
    assert 'the node "found" sets it as the model runs' in refusal
    assert "range" not in refusal


def test_a_setting_that_must_be_known_gets_the_flag_for_its_value():
    source = parse("g (float[2, 3] x, int64 axis) => (y) { y = CumSum(x, axis) }")
    assert 'the input "axis"; add --value axis=VALUE' in message(sureshot.compile, source)
    source = parse("g (float[100] x) => (y) { axis = ArgMax<keepdims = 0>(x) y = CumSum(x, axis) }")
    assert 'the values of the input "x"\n' in message(sureshot.compile, source)


def test_operators_are_listed_from_subgraphs_that_were_never_reached():
    source = parse(
        """g (float[2] x, bool c) => (y) { a = Frobnicate(x)
        y = If(c) <then_branch = p () => (u) { u = Twiddle(a) },
                   else_branch = q () => (v) { v = Wobble(a) }> }"""
    )
    refusal = message(sureshot.compile, source)
    assert all(refusal.count(f"{op} (1 node") == 1 for op in ("Frobnicate", "Twiddle", "Wobble"))


def test_a_fault_of_many_nodes_hides_no_other_and_floods_nothing():
    body = " ".join(f"n{i} = Neg(x) a{i} = Add(n{i}, w)" for i in range(20))
    source = parse(
        f"""g (float[2] x) => (y) {{ {body} last = Softmax<axis = 4>(x)
        y = Sum({", ".join(f"a{i}" for i in range(20))}, last) }}""",
        w=floats(3),
    )
    refusal = message(sureshot.compile, source)
    assert refusal.count("do not broadcast") == 3
    assert "and 17 more like it" in refusal
    assert "has no axis 4" in refusal
    assert refusal.count("--output") == 1


def test_inputs_of_unknown_rank_are_listed_with_the_rest():
    source = parse("g (float[] a, float[] b) => (y) { c = Neg(a) d = Add(c, b) y = Frobnicate(d) }")
    refusal = message(sureshot.compile, source)
    assert "add --shape a=NxNx... --shape b=NxNx...," in refusal
    assert "Frobnicate (1 node" in refusal
