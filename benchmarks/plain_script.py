"""What one would write with mirt: `plain_script.py POOL RECORDS OUT` saves each record's MLE."""

import json
import sys
from pathlib import Path

import mirt
import numpy as np
from mirt.models import ThreeParameterLogistic

pool, records, out = map(Path, sys.argv[1:])
a, b, c = np.loadtxt(pool, delimiter=",", skiprows=1, usecols=(2, 3, 4)).T
model = ThreeParameterLogistic(len(a))
model.set_parameters(discrimination=1.7 * a, difficulty=b, guessing=c)
model._is_fitted = True
column = {f"P{n}": n for n in range(len(a))}

lines = records.read_text().splitlines()
ids, responses = [], np.full((len(lines), len(a)), -1, dtype=np.int8)
for row, line in zip(responses, lines, strict=True):
    record = json.loads(line)
    ids.append(record["id"])
    for response in record["responses"]:
        row[column[response["item"]]] = response["score"]
thetas = mirt.fscores(model, responses, method="ML").theta.ravel().tolist()
out.write_text(
    "".join(json.dumps({"id": i, "theta": t}) + "\n" for i, t in zip(ids, thetas, strict=True))
)
