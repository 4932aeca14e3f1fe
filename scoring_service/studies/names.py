"""What the reports call each way of scoring, in tables and figures alike."""

from scoring_service.programs.rules import EAP, EAP_SUM, EQUATED, FORMULA, MAP, MLE, WLE
from scoring_service.studies.document import Column

BY_COUNT, BY_ESTIMATE = "reference_number_correct", "reference_true_score"
METHOD_NAMES = {
    EQUATED: "Equated number-correct",
    MLE: "MLE",
    WLE: "WLE",
    MAP: "MAP",
    EAP: "EAP",
    EAP_SUM: "Summed-score EAP",
    FORMULA: "Equated formula score",
    BY_COUNT: "Reference test, number-correct",
    BY_ESTIMATE: "Reference test, MLE",
}
METHOD = Column("Method", METHOD_NAMES.__getitem__)
