"""Which run went wrong, when, and what moved first."""

from rollbook.analysis.diagnosis.conclusion import PATIENCE, conclude, diagnose
from rollbook.analysis.diagnosis.examination import Examination, Objective, examine
from rollbook.analysis.diagnosis.faults import Fault, Move

__all__ = ["PATIENCE", "Examination", "Fault", "Move", "Objective", "conclude", "diagnose", "examine"]
