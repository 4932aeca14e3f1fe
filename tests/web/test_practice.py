"""The practice test scores what it shows, and item models are shown as they were written."""

import json
import re

import pytest

from scoring_service import demo_tables
from scoring_service.item_models import read_model
from tests.support.serving import Client, behind_nginx, browser_page, serving

MODELS = sorted((demo_tables() / "practice/models").glob("*.toml"))
AREA = """
stem = "{{ count(x, 'm^2', 'm^2') }} and {{ x^2 }} {{ unit }}?"
figure = '''<svg viewBox="0 0 99 50"><g fill="#cc0000"><text font-size="30" y="30">a</text></g>
  <text y="45">b</text></svg>'''
key = "x"
distractors = ["x + 1"]
variables = { x = [3] }
derived = { unit = "'cm^3'" }
"""


@pytest.fixture
def sitting(tmp_path, keys, page):
    """A browser at the first question, behind nginx."""
    with (
        serving(tmp_path, "--keys", keys) as server,
        behind_nginx(tmp_path, server.port, server.port) as proxy,
    ):
        page.goto(f"{proxy.url}/practice/practice?seed=5")
        yield page


def answer(page, letter):
    page.locator(f"input[value={letter}]").check()
    page.get_by_role("button", name="Next").click()


def test_going_back_shows_what_was_scored_and_changes_nothing(sitting):
    page, start = sitting, sitting.url
    page.get_by_role("button", name="Skip").click()
    answer(page, "B")
    in_another_tab = page.url

    page.go_back()
    assert page.inner_text("h1") == "Question 2 of 8" and "already answered" in page.inner_text(
        ".locked"
    )
    assert page.locator(":checked").get_attribute("value") == "B"
    page.go_back()
    assert "You skipped" in page.inner_text(".locked") and "cannot go back" in page.inner_text(
        ".locked"
    )
    assert page.locator("input[type=radio]:enabled, :checked, button").count() == 0
    page.go_forward(), page.go_forward()
    assert page.inner_text("h1") == "Question 3 of 8" and page.locator(":checked").count() == 0

    page.goto(start + "&answers=&answer=C")  # A form that was left open, and is sent late.
    assert "You skipped" in page.inner_text(".locked") and page.locator(":checked").count() == 0
    page.get_by_role("link", name="Go on to question 3").click()
    assert page.url == in_another_tab
    page.goto(page.url.replace("answers=-B", "answers=-BAAAAA"))
    answer(page, "C")
    record = page.get_by_text("Test record (JSON)").evaluate("link => link.href")
    given = [
        response.get("answer", "-") for response in page.request.get(record).json()["responses"]
    ]
    assert "".join(given) == "-BAAAAAC"

    page.go_back()
    page.get_by_role("link", name="See your result").click()
    page.get_by_role("link", name="Start again").click()
    page.get_by_role("button", name="Start").click()
    assert page.inner_text("h1") == "Question 1 of 8" and page.locator(".locked").count() == 0


def test_a_second_tap_cannot_reach_a_question_that_has_just_appeared(tmp_path, keys):
    with (
        serving(tmp_path, "--keys", keys) as server,
        browser_page(java_script_enabled=True) as page,
    ):
        page.goto(f"{server.url}/practice/practice?seed=5")
        assert "earns nothing" in page.inner_text("#skipping")
        page.get_by_role("button", name="Skip").dblclick()
        page.wait_for_selector("h1:text('Question 2 of 8')")

        # Hold the page at a third of a second after it appeared.
        page.evaluate("""() => {
            const form = document.querySelector("form");
            form.classList.remove("question"); form.offsetWidth; form.classList.add("question");
            for (const settling of form.getAnimations()) { settling.pause(); settling.currentTime = 330; }
        }""")
        page.get_by_role("button", name="Skip").click(force=True)
        page.evaluate("document.getAnimations().forEach(settling => settling.finish())")
        answer(page, "A")

        assert page.inner_text("h1") == "Question 3 of 8" and page.url.endswith("answers=-A")


def test_a_browser_without_cookies_can_finish(keys):
    http, address = Client(demo_tables(), keys).http.application.test_client(use_cookies=False), ""

    for _ in range(8):
        answers = address.partition("answers=")[2]
        address = http.get(
            f"/practice/practice?seed=5&answers={answers}&answer=B", buffered=True
        ).location

    assert "Your score" in http.get(address, follow_redirects=True, buffered=True).text


def test_an_option_that_is_a_fraction_has_a_name(tables, keys, page):
    folder = tables / "fractions"
    (folder / "models").mkdir(parents=True)
    (folder / "models/F.toml").write_text(
        'stem = "Half?"\nkey = "x / 2"\ndistractors = ["x / 3"]\noption = "{{ fraction(value) }}"\n'
        "variables = { x = [1] }"
    )
    (folder / "pool.csv").write_text("item,b\nF,0")
    (folder / "program.toml").write_text(
        'title = "T"\nscaling_constant = 1\nlength = 1\npractice = true\n'
        '[scoring]\nmethod = "eap"\n[scale]\nslope = 1\nintercept = 0'
    )

    page.set_content(Client(tables, keys).get("/practice/fractions?seed=1").text)

    for letter, name in [("A", "A 1 over 3"), ("B", "B 1 over 2")]:
        assert page.get_by_role("radio", name=name, exact=True).get_attribute("value") == letter


def test_the_preview_shows_models_as_written_and_broken_ones_too(cli, tmp_path, page):
    sources = {"area": AREA, "unread": "stem = ", "unsound": AREA.replace("x + 1", "x")}
    for name, source in sources.items():
        (tmp_path / f"{name}.toml").write_text(source)

    files = [tmp_path / f"{name}.toml" for name in sources]
    cli("items", "check", *files, "--samples", tmp_path / "s.html", "--count", 1, status=1)
    page.goto((tmp_path / "s.html").as_uri())

    assert page.locator("h2").all_inner_texts() == list(sources)
    notices = " ".join(page.locator(".notice").all_inner_texts())
    assert "not valid TOML" in notices and "A distractor equals the key" in notices
    assert page.inner_text(".stem") == "3 m^2 and 9 cm^3?"
    style = "text => [getComputedStyle(text).fontSize, getComputedStyle(text).fill]"
    own, plain = (text.evaluate(style) for text in page.locator("svg text").all())
    assert own == ["30px", "rgb(204, 0, 0)"] and plain[0] == "13px"
    assert json.loads(cli("items", "generate", files[0]).stdout)["variables"]["unit"] == "cm^3"


def test_every_demo_model_asks_a_question_and_counts_whole_people():
    for path in MODELS:
        assert "?" in read_model(path).instance(0).stem, path.name
    meeting = read_model(demo_tables() / "practice/models/percent-of.toml")
    options = [option for seed in range(300) for option in meeting.instance(seed).options]
    assert all(re.fullmatch(r"\d+", option) for option in options)
