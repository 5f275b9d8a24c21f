from dataclasses import field, replace

from lca_core.values import frozen


@frozen
class Login:
    name: str
    key: str = field(default="", repr=False)
    notes: list[str] = field(default_factory=list, compare=False)


@frozen
class Nothing:
    pass


def test_records_compare_and_hash_by_their_class_and_fields():
    assert Login("a", notes=["x"]) == Login("a") != Login("a", "k")
    assert Nothing() == Nothing() != Login("a")
    assert {Login("a"), replace(Login("b"), name="a")} == {Login("a")}


def test_a_hidden_field_is_never_shown():
    assert repr(Login("a", "secret")) == "Login(name='a', notes=[])"
