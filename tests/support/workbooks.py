"""What a spreadsheet makes of our workbooks."""

import subprocess

import openpyxl

from tests.support.serving import needs


def recalculated(path):
    """The Scores sheet, after LibreOffice has worked out every formula."""
    folder = path.parent / "recalculated"
    command = [needs("soffice"), f"-env:UserInstallation={(folder / 'profile').as_uri()}"]
    command += ["--headless", "--convert-to", "xlsx", "--outdir", folder, path]
    subprocess.run(command, check=True, capture_output=True)
    headings, *rows = openpyxl.load_workbook(folder / path.name, data_only=True)["Scores"].values
    return [dict(zip(headings, row, strict=True)) for row in rows]
