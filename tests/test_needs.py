import pytest

from needs import require


@pytest.mark.parametrize(("variable", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_what_is_missing_fails_only_in_ci(variable, outcome, monkeypatch):
    monkeypatch.setenv("CI", variable)
    require(True, "never shown")
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="it is missing") as caught:
        require(False, "it is missing")
    assert caught.type is outcome
