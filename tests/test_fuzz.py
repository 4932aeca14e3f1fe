"""Property: a damaged input gives one of our own errors, or a result whose numbers are finite.

FUZZ_ROUNDS sets the number of inputs for each reader, and FUZZ_SEED gives other inputs.
"""

import dataclasses
import datetime
import io
import json
import math
import os
import random
import re
import shutil
import zipfile
from contextlib import suppress
from fractions import Fraction

import orjson
import pytest

from scoring_service import InputError, demo_tables, load_program, score
from scoring_service.audit.auditor import Auditor
from scoring_service.batch.adaptive import Simulating
from scoring_service.batch.jobs import ScoringIntoLines
from scoring_service.batch.score_tables import ScoringIntoTables
from scoring_service.cat.examinations import next_item_of
from scoring_service.cat.feasibility import impossibilities
from scoring_service.formats.parameters import import_parameters
from scoring_service.formats.parameters.imported import Choices, as_csv
from scoring_service.formats.records.entries import Reading
from scoring_service.formats.records.files import entries_of, read_chunks, read_entries
from scoring_service.issuing import Issuer, report_of
from scoring_service.item_models import read_model
from scoring_service.item_models.expressions import compile_expression
from scoring_service.item_models.templates import compile_template
from scoring_service.item_models.values import ModelError, as_json
from scoring_service.programs import Catalog
from scoring_service.programs.conditions import items_where
from scoring_service.records import check_record
from scoring_service.reports.pdf import report_pdf
from scoring_service.scoring import score_records
from scoring_service.trust import bearer, links, receipts
from scoring_service.trust.encoding import to_bytes, to_text
from scoring_service.trust.keyring import Keyring
from scoring_service.trust.withdrawals import Withdrawals, read_lists
from tests.support import importing
from tests.support import saved_files as files
from tests.support.examinations import sitting, write_examination
from tests.support.programs import EXAMPLE_REFERENCE, make_program, record_of

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
SEED = os.environ.get("FUZZ_SEED", "")

NUMBERS = [
    *["0", "-1", "1", "2", "0.5", "-0.0", "50", "99", "1e9", "1e-9", "99999999999"],
    *["1e308", "-1e308", "1e-320", "1e999", "nan", "inf", "-inf", "\u00b2", "\u0663"],
    *["9" * 400, "9" * 5000, "0x" + "f" * 4000],
]
WORDS = [
    *NUMBERS,
    *".-\"',;|&=()[]{}<>/\\ \t\n\r\0\ufeff\ue001é",
    *["", "NA", ">=", "[]", "{}", '""', "{{", "}}", "**", "true", "null", "&#0;", "'\\ud800'"],
    *["2026-11-03", "-" * 300, "[" * 2000],
]
TOKEN = re.compile(r"-?\d[\d.]*|\w+|\s+|.", re.DOTALL)


def mutated(rng, text):
    """With a few words or lines replaced, moved, repeated or lost."""
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        parts = (TOKEN.findall(text) if rng.random() < 0.85 else text.splitlines(True)) or [""]
        at = rng.randrange(len(parts))
        numbers = [index for index, part in enumerate(parts) if part[-1:].isdigit()] or [at]
        match rng.randrange(9):
            case 0 | 1 | 2:
                at = rng.choice(numbers)
                parts[at] = rng.choice(NUMBERS).rjust(len(parts[at]) * rng.randrange(2))
            case 3 | 4:
                parts[at : at + rng.randrange(2)] = [rng.choice(WORDS)]
            case 5 | 6:
                parts[at : at + rng.randrange(2)] = [rng.choice(parts)]
            case 7:
                del parts[at]
            case 8:
                del parts[at:]
        text = "".join(parts)
    return text


def damaged(rng, data):
    """With a few bytes changed."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 3])):
        data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(data)


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def changed(rng, sample):
    if isinstance(sample, str):
        data = mutated(rng, sample).encode()
        return damaged(rng, data) if data and rng.random() < 0.05 else data
    if not sample.startswith(b"PK") or rng.random() < 0.3:
        return damaged(rng, sample)
    archive = zipfile.ZipFile(io.BytesIO(sample))
    members = {name: archive.read(name) for name in archive.namelist() if "theme" not in name}
    name = rng.choice(list(members))
    return zipped(members | {name: mutated(rng, members[name].decode())})


def assert_finite(value):
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            assert_finite(inner)
    assert not isinstance(value, float) or math.isfinite(value)


@pytest.fixture
def fuzz(request):
    def run(read, samples, *refusals, change=changed, rounds=ROUNDS):
        """Each sample must be accepted as it stands, or its mutations would test nothing."""
        rng = random.Random(request.node.name + SEED)
        for sample in samples:
            read(sample.encode() if isinstance(sample, str) and change is changed else sample)
        for _ in range(rounds):
            data = change(rng, rng.choice(samples))
            try:
                with suppress(*refusals):
                    assert_finite(read(data))
            except Exception as error:
                error.add_note(f"The input was {data!r:.3000}")
                raise

    return run


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables") / "p"
    return make_program(folder, files.POOL, EXAMPLE_REFERENCE, length=[4, 5])


RECORD = record_of(files.POOL, [1, 0, "omitted", 1, 1], taken_on="2026-11-23", meta={"a": [1.5]})
QTI = files.QTI.format(
    "".join(files.SCORED.format(n, "2026", 1) for n in range(4))
    + files.ANSWERED.format(4, "<value>A</value>")
)
RECORDS = {
    "wide": [text for text in files.SAVED.values() if isinstance(text, str) and "item" not in text],
    "long": [
        files.LONG,
        "id,seed,item,score,position\n" + "".join(f"t,5,I{n},1,{n}\n" for n in range(4)),
    ],
    "strings": ["id,answers\n007,ACBDA\n008,10110\n"],
    "json": [json.dumps(RECORD), json.dumps([RECORD], indent=1)],
    "xlsx": [files.SAVED["xlsx"]],
    "parquet": [files.SAVED["parquet"]],
    "xml": [
        QTI,
        zipped({"one.xml": QTI}),
        '<TDSReport><Opportunity key="t" startDate="2026-11-23">'
        + "".join(f'<Item key="I{n}" position="{n}" score="1" dropped="0"/>' for n in range(4))
        + "</Opportunity></TDSReport>",
    ],
}


@pytest.mark.parametrize("kind", RECORDS)
def test_files_of_records(fuzz, program, kind):
    reading = Reading(Catalog(program.folder), "p", blank="not-given", may_use_disk=False)

    def read(data):
        entries = read_entries(io.BytesIO(data), "file", reading)
        return [score(program, entry.parsed()).as_dict() for entry in entries]

    # Each Parquet file costs a process.
    fuzz(read, RECORDS[kind], InputError, rounds=ROUNDS // 4 if kind == "parquet" else ROUNDS)


PARAMETERS = {
    "bilog": [importing.bilog("MATH", "MATH")],
    "parscale": [importing.PARSCALE_GRADED, importing.PARSCALE_PARTIAL],
    "flexmirt": [
        "1\tp\t1\t1\t1\t2\t-1.1\t1\t2\n1\tq\t1\t1\t2\t3\t1\t-3\t2\n"
        "1\tr\t1\t1\t3\t3\t0\t1\t0\t2\t0\t0.5\t2\n0\tG\t1\t1\t0\t0\t1"
    ],
    "winsteps": [
        importing.winsteps({"ENTRY": "; 1", "ST": -3}),
        '"ENTRY","MEASURE","STATUS","COUNT","SCORE","ERROR","GROUPING","NAME"\n1,1.25,1,9,4,.8,1,"A"',
    ],
    "mirt": [
        '"","a1","d","g","u"\n"q",2,1,0.2,0.9',
        ",a1,d1,d2,ak0,ak1,ak2,d0\ng,2,1,-3,NA,NA,NA,NA\np,2,1,-1,0,1,2,0",
    ],
    "testdesign": ["ID,MODEL,PAR1,PAR2,PAR3\nq,PC,1,2,\nr,2PL,2,3,\ns,GR,1,-1,1\n"],
}
BESIDE = {
    "item_attributes": "ID,STID,LEVEL,B1\nq,S1,3,x\nr,S1,4,\ns,S2,4,\n",
    "stimulus_attributes": "STID,GENRE\nS1,poem\nS2,story\n",
    "constraints": "CONSTRAINT_ID,TYPE,WHAT,CONDITION,LB,UB,ONOFF\nC1,Number,Item,,2,2,\n"
    'C2,Number,Item,"LEVEL %in% c(3, 4) & !is.na(B1)",1,2,\nC3,Number,Stimulus,GENRE,0,1,\n'
    "C4,Include,Item,ID == 'q',,,\nC5,Enemy,Item,LEVEL == 4,,,\nC6,Number,Item,LEVEL,0,1,\n",
}


@pytest.mark.parametrize("kind", PARAMETERS)
def test_parameter_files(fuzz, tmp_path, kind):
    def read(data):
        (tmp_path / "file").write_bytes(data)
        pool = import_parameters(
            tmp_path / "file", kind, Choices("grm" if kind == "mirt" else None)
        ).pool
        return pool, as_csv(pool)

    fuzz(read, PARAMETERS[kind], InputError)


@pytest.mark.parametrize("name", BESIDE)
def test_testdesigns_other_files(fuzz, tmp_path, name):
    for other, text in (BESIDE | {"pool": PARAMETERS["testdesign"][0]}).items():
        (tmp_path / other).write_text(text)
    choices = Choices(**{other: tmp_path / other for other in BESIDE})

    def read(data):
        (tmp_path / name).write_bytes(data)
        return dataclasses.asdict(import_parameters(tmp_path / "pool", "testdesign", choices))

    fuzz(read, [BESIDE[name]], InputError)


FOLDER = {
    "pool.csv": "item,model,a,b,c,b1,b2,key,topic,stimulus\nI0,3pl,1,-1,0.2,,,A,x,S\n"
    "I1,2pl,1.2,0.5,,,,B,y,S\nI2,grm,0.8,,,-1,1,,x,\nI3,gpcm,1,,,0.5,0,,y,\n",
    "reference.csv": "item,model,a,b,c,d\nR0,3pl,1,-1,0.2,\nR1,4pl,1.5,1,0.1,0.9\n",
    "scale.csv": "raw,scaled\n0,200\n1,450.5\n2,800\n",
    "constraints.csv": "constraint,counts,where,min,max,weight\n"
    "one,items,topic=x|y & a>=1,1,3,2\ntwo,stimuli,genre=poem,0,1,\n",
    "stimuli.csv": "stimulus,genre\nS,poem\n",
    "exposure.csv": "kind,id,theta,k\nitem,I0,-1,0.5\nstimulus,S,1,0.25\n",
    "program.toml": """title = "Sample"
scaling_constant = 1.7
length = [3, 4]
[scoring]
also = ["eap", "wle", "map", "eap_sum"]
theta_bounds = [-6, 6]
prior = { mean = 0, sd = 1, points = 21, range = [-4, 4] }
least_answered_where = { "topic=x" = 1 }
[scale]
round_to = 10
lowest = 200
[[levels]]
name = "Pass"
from = 450
[subscores]
column = "topic"
[cat]
randomesque = 2
[report]
show_answers = true
link_days = 30
wording = { decimal_mark = "," }
""",
}


@pytest.mark.parametrize("name", FOLDER)
def test_program_folders(fuzz, tmp_path, name):
    for other, text in FOLDER.items():
        (tmp_path / other).write_text(text)
    records = [record_of(files.POOL[:4], u) for u in ([1, 0, 1, 2], [0] * 4, [1, 1, 2, 2])]

    def read(data):
        (tmp_path / name).write_bytes(data)
        program = load_program(tmp_path)
        return [dataclasses.asdict(score(program, record)) for record in records]

    fuzz(read, [FOLDER[name]], InputError)


def whole_life(catalog, program_id):
    """A simulated test, given, scored, signed, reported and audited."""
    catalog.check(impossibilities)
    issuer = Issuer(keyring := Keyring.new(), "https://scores.example.org")
    data = orjson.loads(Simulating(catalog[program_id], 1)([0])[0])
    next_item_of(check_record(data, catalog, finished=False))
    (outcome,) = score_records([check_record(data, catalog)], tables=True)
    report_pdf(report_of(outcome, issuer))
    auditor = Auditor(catalog, receipts.PublicKeys.of(keyring.public_keys()), Withdrawals(), issuer)
    (case,) = auditor.decide([auditor.open_case(data, outcome.result.as_dict())], trace=True)
    assert case.audit.verdict == "ok", case.audit.findings
    return dataclasses.asdict(outcome.result)


EXAMINATION = {
    "program.toml": """title = "Sample"
sections = [{program = "words", least = 300, weight = 1.5, if_missing = "lowest"},
  {name = "essay", lowest = 0, highest = 6, round_to = 0.5, se = 0.4, weight = 10}]
total.combine = "sum"
scale = {round_to = 0.5, lowest = 10}
levels = [{name = "Fail"}, {name = "Pass", from = 40}]
""",
    "scale.csv": "raw,scaled\n0,0\n700,45.5\n2000,100\n",
    "norms.csv": "section,group,scaled,percentile\n,All,10,5\n,All,40,57.5\nessay,All,0,<1\n",
}


@pytest.mark.parametrize("name", EXAMINATION)
def test_an_examination_s_folder(fuzz, tmp_path, name):
    folder = write_examination(tmp_path)
    for other, text in EXAMINATION.items():
        (folder / other).write_text(text)

    def read(data):
        (folder / name).write_bytes(data)
        return whole_life(Catalog(folder), "entry")

    fuzz(read, [EXAMINATION[name]], InputError, rounds=ROUNDS // 3)


@pytest.mark.parametrize(
    "name",
    [
        *("licensure/program.toml", "licensure/constraints.csv", "shadow/constraints.csv"),
        *("multistage/program.toml", "multistage/modules.csv", "multistage/routes.csv"),
    ],
)
def test_the_files_of_each_design(fuzz, tmp_path, name):
    design = name.partition("/")[0]
    shutil.copytree(demo_tables() / design, tmp_path / design)

    def read(data):
        (tmp_path / name).write_bytes(data)
        return whole_life(Catalog(tmp_path), design)

    fuzz(read, [(tmp_path / name).read_text()], InputError, rounds=ROUNDS // 10)


SITTINGS = [
    "id,section,item,score,seconds,seed,date\n"
    + "".join(f"t,words,W{n},{n % 2},{n + 4},7,2026-11-03\n" for n in range(6))
    + "t,essay,,4.5,,,2026-11-04\nu,essay,,2,,,\n",
    "id,W0,W1,W2,W3,W4,W5,rt_W0,sums_answers,words_ended,words_exclude,essay,site\n"
    "t,1,0,A,omitted,1,1,12.5,ABCDAB,time,W1,4.5,x\nu,,,,,,,,101010,,,,y\n",
    "id,section,answers,score\nt,words,ABCDAB,\nt,sums,101010,\nt,essay,,4\n",
    json.dumps(sitting(seed=5, meta={"a": 1})),
]


def test_files_of_examinations_give_the_same_in_columns_and_one_by_one(fuzz, tmp_path):
    reading = Reading(Catalog(write_examination(tmp_path)), "entry", may_use_disk=False)
    into_lines = ScoringIntoLines(reading, Withdrawals(), None)

    def read(data):
        for chunk in read_chunks(io.BytesIO(data), "file", reading):
            assert into_lines(chunk) == into_lines(list(entries_of([chunk])))
            assert len(ScoringIntoTables(reading, Withdrawals(), None)(chunk).output) == len(chunk)

    fuzz(read, SITTINGS, InputError)


def test_conditions(fuzz, demo):
    samples = ["topic=reading|sentences & b>=-0.5", 'key != "A" & options == 5 & a<1']

    fuzz(lambda text: items_where(text, demo.items[:9]), samples, ValueError, change=mutated)


VALUES = {"x": Fraction(3), "word": "box"}
EXPRESSIONS = [
    "round(sqrt(x, 2) ^ 2 / 7, 1) if 1 < x <= 5 and not is_whole(x / 2) else -x % 2",
    "count(choose(5, x) + lcm(x, 4) // gcd(6, x), word, 'boxes')",
    "math(2 * y ^ x - sqrt(val(x + 1)) / abs(-y) >= f(0.5))",
    "fixed(max(floor(x), ceil(1.5)), 2) == plain(1000) or distinct(fraction(1 / x), word)",
]
TEMPLATE = (
    "<b>{{ count(x, word) }}</b> &times; {{ x / 7 }}\n\n<math><mn>{{ x }}</mn></math>"
    '<svg viewBox="0 0 9 9"><rect x="{{ x / 2 }}" fill="#fff"/></svg>'
)


def test_expressions(fuzz):
    def read(text):
        value = as_json(compile_expression(text, VALUES)(VALUES))
        return value, orjson.dumps([value])

    fuzz(read, EXPRESSIONS, ModelError, change=mutated)


def test_templates(fuzz):
    def read(text):
        return compile_template(text, VALUES, paragraphs=True)(VALUES).encode()

    fuzz(read, [TEMPLATE], ModelError, change=mutated)


def test_item_model_files(fuzz, tmp_path):
    paths = sorted((demo_tables() / "practice/models").glob("*.toml"))

    def read(data):
        (tmp_path / "model.toml").write_bytes(data)
        instance = read_model(tmp_path / "model.toml").instance(1)
        return instance.variables, orjson.dumps(instance)

    fuzz(read, [path.read_text("utf-8") for path in paths], InputError)


def changed_token(rng, token):
    """Changed as text, or within one of its encoded parts."""
    parts = token.split(".")
    at = rng.randrange(len(parts))
    parts[at] = to_text(mutated(rng, to_bytes(parts[at]).decode("latin-1")).encode())
    return rng.choice([mutated(rng, token), ".".join(parts)])


def test_only_the_very_token_is_accepted(fuzz, program):
    keyring = Keyring.new()
    public = receipts.PublicKeys.of(keyring.public_keys())
    receipt, _ = receipts.sign(
        keyring.active("receipt"),
        check_record(RECORD, {"p": program}, "p"),
        score(program, RECORD),
        datetime.date(2026, 11, 23),
    )
    readers = {
        bearer.make_token(keyring, "scorer", 10**6): bearer.Gate(keyring).caller,
        links.seal(keyring, b"content"): lambda token: links.unseal(keyring, token),
        receipt: lambda token: public.verification(token, Withdrawals()).signed,
    }
    for sound, accept in readers.items():

        def read(token, sound=sound, accept=accept):
            assert bool(accept(token)) == (token == sound)

        fuzz(read, [sound], bearer.TokenError, links.LinkError, change=changed_token)


def test_keyrings_and_withdrawals(fuzz, keys):
    def read_keyring(data):
        keys.write_bytes(data)
        keyring = Keyring.read(keys)
        return links.unseal(keyring, links.seal(keyring, b"")), keyring.public_keys()

    def read_withdrawals(data):
        keys.write_bytes(data)
        return read_lists([keys])

    fuzz(read_keyring, [keys.read_text()], InputError)
    row = f"{'a' * 64},replaced,p,t,{'b' * 64},1\n"
    header = "receipt_hash,status,program,id,standing,correction\n"
    fuzz(read_withdrawals, [header + row], InputError)
