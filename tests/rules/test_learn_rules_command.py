import itertools

import pytest

from benchmarks import known_rules
from bubbletool import InputError, learn_rules, write_bubbles
from bubbletool.checkpoints import Checkpoints
from bubbletool.outputs import sole_writer
from bubbletool.plots import figures
from bubbletool.plots import rule as rule_plots
from bubbletool.rules.rule import load_rule

BUBBLES = {"organisms": 20, "generations": 2, "max_terms": 1, "starts": 2}
GRID = {"preset": "paper", "organisms": 50, "generations": 2, "epochs": 2}


@pytest.fixture(scope="module")
def small():
    return known_rules.bubble_foam(across=6)


@pytest.fixture
def no_figure(monkeypatch):
    monkeypatch.setattr(rule_plots, "plot_rule", lambda rule: None)
    monkeypatch.setattr(figures, "save_figure", lambda figure, path: None)


def interrupt_after(saves, monkeypatch):
    save, count = Checkpoints.save, itertools.count(1)

    def save_and_die(self, state, arrays):
        save(self, state, arrays)
        if next(count) == saves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "save", save_and_die)


def test_the_command_prints_the_formula_and_the_baselines(cli, small, tmp_path):
    write_bubbles(small, tmp_path / "bubbles.csv")
    outcome = cli(
        "learn-rules",
        tmp_path / "bubbles.csv",
        "-o",
        tmp_path / "rule.json",
        "--organisms",
        20,
        "--max-terms",
        2,
    )
    for text in ("dA/dt =", "95% interval", "held-out bubbles", "no change", "von Neumann", "intervals hold"):
        assert text in outcome.out
    assert outcome.out.endswith(f"Wrote {tmp_path / 'rule.json'}, {tmp_path / 'rule_summary.png'}\n")
    assert "Device: CPU" in outcome.err
    assert (tmp_path / "rule_summary.png").stat().st_size > 10_000 and not list(tmp_path.glob("*.npz"))
    assert "learn-rules" in load_rule(tmp_path / "rule.json").provenance["command"]


def test_the_paper_preset_says_when_a_baseline_wins(cli, small, tmp_path, no_figure):
    write_bubbles(small, tmp_path / "bubbles.csv")
    options = ["--preset", "paper", "--organisms", 50, "--epochs", 2]
    outcome = cli("learn-rules", tmp_path / "bubbles.csv", "-o", tmp_path / "rule.json", *options)
    for text in (
        "Training:",
        "Test on later times",
        "empty forecast",
        "A baseline wins on absolute grid error",
    ):
        assert text in outcome.out


@pytest.mark.parametrize(("options", "stops"), [(BUBBLES, 7), (GRID, 4)])
def test_a_job_interrupted_at_every_checkpoint_ends_as_an_unbroken_one(
    options, stops, small, tmp_path, monkeypatch, no_figure
):
    output = tmp_path / "rule.json"
    for _ in range(stops):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            interrupt_after(1, patch)
            learn_rules(small, output, checkpoint_interval=0, **options)
        assert not output.exists()
    assert learn_rules(small, output, **options) == learn_rules(small, **options)


@pytest.mark.parametrize("options", [BUBBLES, GRID])
def test_max_time_gives_a_usable_rule_and_can_be_finished(options, small, tmp_path, no_figure):
    output = tmp_path / "rule.json"
    early = learn_rules(small, output, max_time=0, **options)
    assert not load_rule(output).finished and early.test["scores"]["mae"]["area"] > 0
    with pytest.raises(InputError, match="differs in: seed"):
        learn_rules(small, output, seed=1, **options)
    with pytest.raises(InputError, match="differs in: data"):
        learn_rules(small.iloc[1:], output, **options)
    assert learn_rules(small, output, **options) == learn_rules(small, **options)


def test_restart_and_a_damaged_checkpoint(small, tmp_path, no_figure):
    output = tmp_path / "rule.json"
    learn_rules(small, output, max_time=0, **GRID)
    assert learn_rules(small, output, seed=1, restart=True, **GRID).finished
    learn_rules(small, output, max_time=0, **GRID)
    (tmp_path / "rule.json.checkpoint.npz").write_bytes(b"PK cut short")
    assert learn_rules(small, output, **GRID) == learn_rules(small, **GRID)


def test_a_second_job_with_the_same_output_stops(small, tmp_path):
    with sole_writer(tmp_path / "rule.json"), pytest.raises(InputError, match="Another job"):
        learn_rules(small, tmp_path / "rule.json")


def test_a_missing_gpu_is_an_error(small):
    with pytest.raises(InputError, match="--device gpu:63"):
        learn_rules(small, device="gpu:63")


def test_another_commands_figure_is_not_replaced(small, tmp_path):
    (tmp_path / "exp_summary.png").write_text("from extract")
    with pytest.raises(InputError, match="exp_summary.png exists.*--overwrite"):
        learn_rules(small, tmp_path / "exp.json", **BUBBLES)
    assert (tmp_path / "exp_summary.png").read_text() == "from extract"
    assert not (tmp_path / "exp.json").exists()


def test_a_population_that_does_not_fit_in_memory_is_refused(small, monkeypatch):
    monkeypatch.setattr("bubbletool.rules.evolution.BYTES_A_GENE", 10**15)
    with pytest.raises(InputError, match="--organisms 50 needs about .* GB"):
        learn_rules(small, **GRID)
