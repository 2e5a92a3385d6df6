"""Which run went wrong, when, and what moved first."""

from rollbook.analysis.diagnosis.conclusion import conclude
from rollbook.analysis.diagnosis.examination import Examination, Objective, examine
from rollbook.analysis.diagnosis.faults import Fault
from rollbook.analysis.diagnosis.stage import Diagnosis, diagnose

__all__ = ["Diagnosis", "Examination", "Fault", "Objective", "conclude", "diagnose", "examine"]
