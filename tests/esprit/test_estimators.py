import math
from itertools import combinations

import numpy as np
import pytest
from support import rows

from seqtools import esprit
from seqtools.errors import InputError

pytestmark = pytest.mark.kernels


@pytest.fixture(scope="module")
def expected(data):
    folder = data / "expected"
    vectors = dict(line.split() for line in (folder / "vectors.tsv").read_text().splitlines())
    vegan, mothur = (
        {
            row.pop("case"): {k: None if v == "NA" else float(v) for k, v in row.items()}
            for row in rows(folder / name)
        }
        for name in ("vegan.tsv", "mothur_summary.tsv")
    )
    return [
        ([*map(int, text.split(","))], vegan[case], mothur[case]) for case, text in vectors.items()
    ]


def test_estimates_and_rarefaction_equal_vegan(expected):
    for counts, vegan, _ in expected:
        found = esprit.richness(counts)
        assert found.chao1 == pytest.approx(vegan["S.chao1"], rel=1e-12)
        assert found.ace == (vegan["S.ACE"] and pytest.approx(vegan["S.ACE"], rel=1e-12))
        assert esprit.rarefy(counts, vegan["n_half"]) == pytest.approx(
            vegan["rarefy_half"], rel=1e-9
        )


def test_intervals_and_diversity_equal_mothur(expected):
    for counts, _, mothur in expected:
        found = esprit.richness(counts)
        ours = [found.chao1_low, found.coverage, found.shannon, found.simpson]
        theirs = [mothur[key] for key in ("chao_lci", "coverage", "shannon", "simpson")]
        assert ours == pytest.approx(theirs, abs=1e-6)
        if found.singletons == 1:  # mothur prints 0
            assert found.chao1_high >= found.chao1
        else:
            assert found.chao1_high == pytest.approx(mothur["chao_hci"], abs=1e-6)


@pytest.mark.parametrize("rare", [[10, 5, 3, 1, 1, 0, 1, 0, 0, 1], [2, 4, 3, 1, 0, 0, 0, 0, 0, 0]])
def test_the_ace_interval_equals_a_numerical_delta_method(rare):
    def ace(frequencies):
        *f, abundant = frequencies
        i = np.arange(1, 11)
        coverage = 1 - f[0] / (i @ f)
        cv = max(sum(f) / coverage * (i * (i - 1) @ f) / (i @ f * (i @ f - 1)) - 1, 0)
        return abundant + (sum(f) + f[0] * cv) / coverage

    f = np.array([*rare, 3.0])
    slopes = np.array([(ace(f + step) - ace(f - step)) / 2e-5 for step in 1e-5 * np.eye(11)])
    variance = slopes @ (np.diag(f) - np.outer(f, f) / ace(f)) @ slopes
    unseen = ace(f) - f.sum()
    spread = math.exp(1.96 * math.sqrt(math.log(1 + variance / unseen**2)))
    found = esprit.richness([*np.repeat(np.arange(1, 11), rare), 11, 40, 500])
    interval = f.sum() + unseen / spread, ace(f), f.sum() + unseen * spread
    assert (found.ace_low, found.ace, found.ace_high) == pytest.approx(interval)


def test_rarefaction_equals_counting_every_draw():
    reads = "aaaaaaabbcd"
    means = [np.mean([len(set(draw)) for draw in combinations(reads, n)]) for n in range(12)]
    assert esprit.rarefy([7, 2, 1, 0, 1], range(12)) == pytest.approx(means)
    assert np.isnan(esprit.rarefy([7, 2], 10))


def test_undefined_values_are_none():
    assert esprit.richness([0, 0]).chao1 is None
    one = esprit.richness([1])
    assert (one.otus, one.chao1, one.ace, one.simpson, one.coverage) == (1, 1, None, None, 0)


@pytest.mark.parametrize("counts", [[0.5, 1], [-1], [[1, 2]], ["1"], [math.nan]])
def test_what_is_not_counts_is_refused(counts):
    with pytest.raises(InputError, match="whole numbers"):
        esprit.richness(counts)
