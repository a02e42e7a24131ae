"""Simulate the inputs in this folder, and store what R's TAM and CDM make of them: python -m tests.irt.stored"""

import os
import subprocess
from pathlib import Path

import numpy as np

from tests.irt.simulated_surveys import Q, diagnostic_answers, irt_answers, schools

folder, rng = Path(__file__).parent, np.random.default_rng(0)
students = schools(rng, 24, 25)
irt_answers(rng, students, slope=0.5, discriminations=np.resize([0.8, 1.2, 1.6], 12)).to_csv(folder / "irt.csv")
diagnostic_answers(rng, students).to_csv(folder / "diagnosis.csv")
students.drop(columns="level").to_csv(folder / "students.csv")
Q.to_csv(folder / "qmatrix.csv")
subprocess.run([os.environ.get("RSCRIPT", "Rscript"), "results.R"], cwd=folder, check=True)
