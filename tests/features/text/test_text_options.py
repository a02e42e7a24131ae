import click
from click.testing import CliRunner

from mixdiag import Analyzer
from pipelines.commands.options.text_options import text_options


def parsed(*arguments):
    given = {}
    outcome = CliRunner().invoke(
        click.command("probe")(text_options(lambda **options: given.update(options))), arguments
    )
    return given, outcome


def test_lists_come_from_words_and_from_files(tmp_path):
    (file := tmp_path / "stopwords").write_text("Passage\nauthor\n")
    many = ",".join(["word"] * 100)
    given, _ = parsed("--stop", str(file), "--stop", many, "--merge", "a=b,c", "--no-stems", "--min-count", "10")
    assert given["analyzer"] == Analyzer(stop="author, passage, word", merge=[("a", "b", "c")], stems=False)
    assert (given["min_count"], given["min_students"], given["min_score"]) == (10, 5, None)


def test_a_missing_list_file_is_not_taken_for_a_word():
    _, outcome = parsed("--stop", "absent.txt")
    assert outcome.exit_code == 2
    assert '"absent.txt"' in outcome.stderr
