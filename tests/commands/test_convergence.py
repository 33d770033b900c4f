import fairaudit
from fairaudit.stats import direct_effect
from tests.runs import write_audit


def test_a_fit_that_stops_short_is_named_in_the_run_and_in_the_pack(tmp_path, monkeypatch):
    monkeypatch.setattr(direct_effect, "ITERATIONS", 1)
    done = fairaudit.run(write_audit(tmp_path), out=tmp_path / "pack", only=["sensitivity"], pdf=False)
    (warning,) = done.warnings
    assert "did not converge" in warning and done.facts["unconverged"] == [warning]
    assert any(warning in page.read_text("utf-8") for page in done.pack.glob("*.md"))
