"""PDF reports, sorted into folders by a column of the user's."""

from tests.support.programs import copies, json_lines, read_csv


def test_each_group_gets_a_folder_of_its_own_inside_the_output(cli, record, tmp_path):
    schools = ["North", " north", "../a", "::/a", "=1+1", "Nul", "北京", 7, None]
    records = [
        one | {"meta": {"School": school}}
        for one, school in zip(copies(record, len(schools)), schools, strict=True)
    ]
    out = tmp_path / "out"

    cli("report", "-", "--group", "school", "-o", out, stdin=json_lines(records))

    rows = read_csv(out / "index.csv")
    assert [row["file"].rpartition("/")[0] for row in rows] == [
        *("North", "North", "_a", "_a (2)", "_1_1", "Nul (2)", "北京", "7", "no-group")
    ]
    assert [row["school"] for row in rows] == [
        *("North", "north", "../a", "::/a", "'=1+1", "Nul", "北京", "7", "")
    ]
    assert {out / row["file"] for row in rows} == set(tmp_path.rglob("*.pdf"))


def test_a_misspelled_column_is_refused_and_nothing_is_left(cli, record, tmp_path):
    lines = json_lines([record | {"meta": {"school": "North"}}])

    done = cli("report", "-", "--group", "shool", "-o", tmp_path / "out", stdin=lines, status=2)

    assert "Did you mean 'school'?" in done.stderr and not (tmp_path / "out").exists()
