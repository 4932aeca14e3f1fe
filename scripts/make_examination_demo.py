"""Write the norms and the sample record of the synthetic examination in tables/admission.

python scripts/make_examination_demo.py
"""

import json

import numpy as np
from make_demos import TABLES, run, write_csv

from scoring_service import load_program, score

FOLDER = TABLES / "admission"
GROUPS = {"Simulated candidates": 0.0, "Simulated science applicants": 0.4}  # by mean ability
N_IN_GROUP = 10_000


def simulated(count, seed, mean=0.0):
    options = ["--records", count, "--seed", seed, "--mean", mean]
    return [
        json.loads(line)
        for line in run("simulate", "--program", "admission", *options).splitlines()
    ]


def norms():
    """The percentage of each group at or below each score, rounded down and at most 99."""
    (FOLDER / "norms.csv").unlink(missing_ok=True)
    examination, rows = load_program(FOLDER), []
    for seed, (group, mean) in enumerate(GROUPS.items(), 1):
        results = [score(examination, record) for record in simulated(N_IN_GROUP, seed, mean)]
        scales = {"total": (examination.scale, [result.reported.scaled for result in results])}
        for name, program in examination.programs.items() if seed == 1 else ():
            scales[name] = program.scale, [one.sections[name].reported.scaled for one in results]
        for name, (scale, scores) in scales.items():
            for scaled in range(int(scale.lowest), int(scale.highest) + 1, int(scale.round_to)):
                rank = int(np.clip(100 * np.mean(np.array(scores) <= scaled), 0, 99))
                rows.append({"section": name, "group": group, "scaled": scaled, "percentile": rank})
    write_csv(FOLDER / "norms.csv", rows)


def example():
    def distance(record):
        return sum(abs(theta - 0.5) for theta in record["meta"]["true_theta"].values())

    record = {"program": "admission", "id": "sample-1", "taken_on": "2026-11-03"}
    record["candidate"] = {"id": "S-0001", "name": "Sample Candidate 1"}
    record["sections"] = min(simulated(20, 3), key=distance)["sections"]
    (FOLDER / "examples").mkdir(exist_ok=True)
    (FOLDER / "examples/record.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    norms()
    example()
