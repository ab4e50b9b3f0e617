"""Write the simulated RNA-seq time course beside this script: six responses, and flat genes."""

from pathlib import Path

import numpy as np

HOURS = np.array([0, 1, 2, 4, 6, 8, 12, 18, 24])
REPLICATES = "ab"
GENES = 1200

time = np.arange(len(HOURS)) / (len(HOURS) - 1)
RESPONSES = {
    "early": np.exp(-(((time - 0.2) / 0.15) ** 2)),
    "middle": np.exp(-(((time - 0.55) / 0.15) ** 2)),
    "late": 1 / (1 + np.exp(-14 * (time - 0.75))),
    "repressed": -1 / (1 + np.exp(-14 * (time - 0.2))),
    "dip": -np.exp(-(((time - 0.45) / 0.2) ** 2)),
    "cycling": np.cos(4 * np.pi * time + 1) / 2,
    "flat": 0 * time,
}

random = np.random.default_rng(1)
kinds = random.choice(list(RESPONSES), GENES, p=[0.12, 0.08, 0.15, 0.13, 0.07, 0.05, 0.4])
changes = np.array([RESPONSES[kind] for kind in kinds]) * random.uniform(1.5, 3.5, (GENES, 1))
levels = np.repeat(random.normal(6.5, 2, (GENES, 1)) + changes, len(REPLICATES), axis=1)
depths = random.uniform(0.5, 2, levels.shape[1])
counts = random.poisson(depths * 2 ** (levels + random.normal(0, 0.25, levels.shape)))
counts[random.choice(GENES, 30, replace=False)] = 0

samples = {f"h{hour}_{replicate}": f"{hour} h" for hour in HOURS for replicate in REPLICATES}
lines = [["gene", "simulated_as", *samples]]
lines += [[f"gene{i + 1}", kinds[i], *map(str, counts[i])] for i in range(GENES)]
here = Path(__file__).parent
(here / "counts.tsv").write_text("".join("\t".join(line) + "\n" for line in lines))
(here / "samples.csv").write_text(
    "sample,group\n" + "".join(f"{sample},{group}\n" for sample, group in samples.items())
)
