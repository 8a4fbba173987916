"""A report is safe to send and to receive, and replays in another checkout."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

import conformance
from conformance.cli import main
from conformance.report.storage import encode_results, read_results
from conformance.report.validation import compute_checksum

QUICK = {"profile": "quick", "isolate": False, "laws": "shapley.values"}
MARKER_CODE = "open('marker', 'w').close()\n"


@pytest.fixture
def failed_project(project, monkeypatch):
    """Return a project that is the working directory, with a failing explainer and its report."""
    monkeypatch.chdir(project.path)
    conformance.check(project.write_explainer("return 2 * values"), report="reports", **QUICK)
    return project


def rewrite_results(source, destination, **record_fields):
    """Copy a results file with `record_fields` replaced in its explainer, and a valid checksum."""
    results = read_results(Path(source))
    records = (replace(results.explainers[0], **record_fields),)
    Path(destination).mkdir(parents=True, exist_ok=True)
    Path(destination, "results.json").write_bytes(
        encode_results(replace(results, explainers=records))
    )


def read_report_text(directory):
    return "".join(file.read_text("utf-8") for file in directory.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("report", "file", "fields"),
    [
        ("sent", "sent/enclosed.py", {"import_path": "enclosed:explain", "directory": "sent"}),
        ("sent", "sent/enclosed.py", {"import_path": "sent.enclosed:explain"}),
        ("sent", "sent/repro/enclosed.py", {"import_path": "sent/repro/enclosed.py:explain"}),
        ("zip/reports", "zip/enclosed.py", {"import_path": "zip/enclosed.py:explain"}),
        ("zip/reports", "zip/__init__.py", {"import_path": "zip:explain"}),
    ],
)
def test_code_sent_with_a_report_is_never_imported(failed_project, capsys, report, file, fields):
    rewrite_results("reports", report, **fields)
    failed_project.write_file(file, MARKER_CODE)
    assert main(["replay", report]) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert main(["report", report, "--report", "merged"]) == 1
    assert main(["replay", "merged"]) == 2
    assert failed_project.run_python(*failed_project.list_scripts("merged")).returncode == 2
    assert not Path("marker").exists()


def test_script_of_a_merged_report_does_not_search_its_parent_directories(failed_project):
    rewrite_results("reports", "downloads/reports", import_path="theirs.py:explain")
    failed_project.write_file("downloads/theirs.py", MARKER_CODE)
    Path("mine.py").unlink()
    main(["report", "downloads/reports", "--report", "downloads/merged"])
    assert (
        failed_project.run_python(*failed_project.list_scripts("downloads/merged")).returncode == 2
    )
    assert not Path("marker").exists()


def test_source_in_a_results_file_is_not_copied(failed_project):
    rewrite_results("reports", "sent", standalone_source=MARKER_CODE)
    failed_project.write_file("sent/repro/model-00.pickle", MARKER_CODE)
    assert main(["report", "sent", "--report", "merged"]) == 1
    assert MARKER_CODE[:12] not in read_report_text(Path("merged"))


def test_report_has_no_absolute_path_and_replays_in_another_checkout(project, tmp_path_factory):
    project.write_file("lib/helper.py", "def fail():\n    raise OSError(__file__)")
    project.write_explainer("import helper\nhelper.fail()", name="lib/mine.py")
    target = f"{project.path}/lib/mine.py:explain"
    assert project.run_check(target, "--report", project.path / "reports").returncode == 1
    text = read_report_text(project.path / "reports")
    assert "OSError: helper.py" in text
    assert str(project.path) not in text
    assert str(Path(conformance.__file__).parent) not in text

    other = type(project)(tmp_path_factory.mktemp("checkout"))
    shutil.copytree(project.path / "reports", other.path / "downloads/artifact")
    other.write_explainer("return values", name="lib/mine.py")
    assert other.run_conformance("replay", "downloads/artifact").returncode == 0
    assert other.run_python(*other.list_scripts("downloads/artifact")).returncode == 0


def edit_results(edit, checksum):
    document = json.loads(Path("reports/results.json").read_text("utf-8"))
    edit(document)
    if checksum == "recomputed":
        document["checksum"] = compute_checksum(json.dumps(document))
    elif checksum == "removed":
        del document["checksum"]
    Path("edited.json").write_text(json.dumps(document, sort_keys=True))


def get_failure(document):
    return document["results"][0]["failure"]


@pytest.mark.parametrize(
    ("edit", "checksum", "message"),
    [
        (lambda d: d["results"][0].update(status="pass", failure=None), "kept", "does not match"),
        (lambda d: d["results"][0].update(status="known"), "removed", "checksum is missing"),
        (lambda d: d["results"][0].update(status="pass"), "recomputed", "and a failure"),
        (lambda d: d["results"].append(d["results"][0]), "recomputed", "2 verdicts"),
        (lambda d: d["explainers"][0].update(family="other"), "recomputed", "no law of its family"),
        (
            lambda d: d["explainers"][0].update(name="other"),
            "recomputed",
            "not among the explainers",
        ),
        (lambda d: get_failure(d)["sides"].update(got=[]), "recomputed", "different lengths"),
        (lambda d: get_failure(d).update(calls=[]), "recomputed", "no call"),
        (lambda d: get_failure(d)["saved"].update(law="eerm.limit"), "recomputed", "'eerm.limit'"),
        (
            lambda d: get_failure(d)["saved"]["trial"].update(order=[7]),
            "recomputed",
            "no permutation",
        ),
    ],
)
def test_edited_results_file_gives_a_one_line_error(
    failed_project, capsys, edit, checksum, message
):
    edit_results(edit, checksum)
    for command in ("report", "replay"):
        assert main([command, "edited.json"]) == 2
        output = capsys.readouterr()
        assert (output.out, output.err.count("\n"), message in output.err) == ("", 1, True)


def test_reformatted_results_file_is_accepted(failed_project):
    edit_results(lambda document: None, "kept")
    assert read_results(Path("edited.json")) == read_results(Path("reports"))


@pytest.mark.parametrize(
    ("body", "claims", "reason"),
    [
        ("raise NotImplementedError('no')", "", "declines the case"),
        ("return 2 * values", "min_features=5", "does not apply to the case"),
        ("return values * np.random.normal(1, 99)", "sampled=True", "could be decided"),
    ],
)
def test_replay_is_undecided_unless_the_law_holds(failed_project, capsys, body, claims, reason):
    failed_project.write_explainer(body, claims)
    assert main(["replay", "reports"]) == 3
    assert reason in capsys.readouterr().out
    assert failed_project.run_python(*failed_project.list_scripts()).returncode == 3


def test_replay_on_another_family_raises_usage_error(failed_project):
    with pytest.raises(conformance.UsageError, match="is a surrogate explainer"):
        conformance.replay("reports", "reference.surrogate")


def test_each_verdict_keeps_its_library_versions(project, monkeypatch):
    monkeypatch.chdir(project.path)
    project.write_file("helper.py", "def load():\n    import acme_core")
    project.write_file("acme_core.py", "")
    project.write_file("acme_lib.dist-info/top_level.txt", "acme_core")
    target = project.write_explainer("import helper\nhelper.load()\nreturn values")
    for version, law in ("1.0", "values"), ("2.0", "dummy"):
        project.write_file("acme_lib.dist-info/METADATA", f"Name: acme-lib\nVersion: {version}")
        conformance.check(target, laws=f"shapley.{law}", profile="quick", report=law)
    assert main(["report", "values", "dummy"]) == 3
    assert [entry["versions"]["acme-lib"] for entry in project.read_results()] == ["1.0", "2.0"]
    page = Path("reports/index.html").read_text("utf-8")
    assert ["acme-lib 1.0" in page, "acme-lib 2.0" in page] == [True, True]


def test_merged_shards_pass_only_with_every_law(project, monkeypatch, capsys):
    monkeypatch.chdir(project.path)
    laws = conformance.check("reference.eerm", laws="eerm.limit").data.explainers[0].laws
    for name, selected in ("first", laws[:1]), ("rest", laws[1:]):
        assert conformance.check("reference.eerm", report=name, **QUICK | {"laws": selected})
    assert main(["report", "rest", "--report", "partial"]) == 3
    assert f"No shard judged {laws[0]}." in capsys.readouterr().out
    assert main(["report", "partial", "first"]) == 0
