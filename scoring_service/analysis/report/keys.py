"""The report's part on options and keys."""

from scoring_service.analysis.findings import Findings
from scoring_service.analysis.options import Profile
from scoring_service.analysis.tables import Row, option_rows
from scoring_service.arrays import chunks
from scoring_service.studies.document import (
    COUNT,
    SHARE,
    Column,
    Document,
    counted,
    how_many,
    listed,
)
from scoring_service.studies.drawing import LINES, shortened

FIFTHS = ("Least able fifth", "Second", "Middle", "Fourth", "Ablest fifth")
PANELS_IN_A_FIGURE, MOST_DRAWN = 6, 48
MOST_FOLDED = 3000  # rows of a table


def report_keys(document: Document, findings: Findings) -> None:
    if not (verdicts := findings.is_key_suspect):
        return
    items = findings.program.items
    suspects = {items[at].id: findings.profiles[at] for at in verdicts if verdicts[at]}
    document.subheading("Keys and options")
    document.say(
        "A key looks wrong if the ablest takers prefer another answer to it, and the item's curve in "
        f"the pool does not explain that. Of {counted(len(verdicts), 'right/wrong item')} "
        f"tested, {how_many(len(suspects), 'has', 'have')} such a key."
    )
    if n_without := sum(not findings.profiles[at].has_answers for at in verdicts):
        document.not_tested(
            f"Options were not analyzed for {counted(n_without, 'item')} whose responses are scores "
            "and not answers. Their keys were judged from the scores alone."
        )
    if suspects:
        document.attend_to(
            f"The {'key looks' if len(suspects) == 1 else 'keys look'} wrong for "
            f"{counted(len(suspects), 'item')}: {listed(list(suspects))}. Check before scores stand.",
            is_urgent=True,
        )
        columns = {
            "item": Column("Item"),
            "key": Column("Keyed answer"),
            "key_n": Column("Gave it", COUNT),
            "key_share": Column("Of the ablest fifth", SHARE),
            "key_theta": Column("Their mean theta", ".2f"),
            "rival": Column("Other answer"),
            "rival_n": Column("Gave it", COUNT),
            "rival_share": Column("Of the ablest fifth", SHARE),
            "rival_theta": Column("Their mean theta", ".2f"),
        }
        rows = [_row(name, profile) for name, profile in suspects.items()]
        document.show("The items whose keys look wrong.", rows, columns)
        _draw(document, {name: own for name, own in suspects.items() if own.has_answers})
    if rows := option_rows(findings):
        columns = {
            "item": Column("Item"),
            "option": Column("Answer"),
            "is_key": Column("Key", lambda is_key: "key" if is_key == "yes" else ""),
            "n": Column("Gave it", COUNT),
            "share": Column("Of all", SHARE),
        } | {f"share_in_fifth_{n}": Column(name, SHARE) for n, name in enumerate(FIFTHS, 1)}
        caption = (
            "Each answer's share of every item's takers, and of each fifth of them by ability."
        )
        document.show(caption, rows, columns, MOST_FOLDED, folded=True)
        document.save("options", rows)


def _row(name: str, profile: Profile) -> Row:
    row: Row = {"item": name}
    for role, option in [("key", profile.key), ("rival", profile.rival)]:
        row[f"{role}_n"] = option.n if option else 0
        if option:
            row |= {role: option.name, f"{role}_share": float(option.by_fifth[-1])}
            row[f"{role}_theta"] = option.mean_theta
    return row


def _draw(document: Document, profiles: dict[str, Profile]) -> None:
    names = list(profiles)[:MOST_DRAWN]
    labels = "Theta, from the other responses", "Share who gave the answer"
    caption = "Each answer's share in each fifth of the takers. The heavy line is the keyed answer."
    for number, part in enumerate(chunks(len(names), PANELS_IN_A_FIGURE), 1):
        titles = list(map(shortened, names[part]))
        with document.figure(f"options-{number}", caption, labels, titles) as panels:
            for panel, name in zip(panels, names[part], strict=True):
                profile, handles = profiles[name], []
                for at, option in enumerate(profile.options):
                    line, width = LINES[at % len(LINES)], 3 if option.is_key else 1.3
                    handles += panel.plot(
                        profile.fifths, option.by_fifth, marker=".", lw=width, **line
                    )
                entries = [shortened(o.name) + " (key)" * o.is_key for o in profile.options]
                panel.legend(
                    handles, entries, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8
                )
                panel.set_ylim(0, 1)
