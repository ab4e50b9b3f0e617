"""The files of a scan and of a comparison."""

HISTOGRAM, MOTIFS = "histogram.tsv", "motifs.tsv"
FILLED, READ_LENGTHS = "filled.tsv", "read_lengths.tsv"
READS, ANCHORS = "reads.tsv.gz", "anchors.fastq.gz"
CONTIGS, DEPTH = "contigs.tsv", "depth.npy.gz"
LOCI, EVIDENCE = "loci.tsv", "evidence.tsv.gz"
CATALOG, CATALOG_READS = "catalog.tsv", "catalog_reads.tsv.gz"
EXPANSIONS, DISTRIBUTIONS = "expansions.tsv", "distributions.tsv"

# The first of each is the main table.
LOCATE_FILES = (LOCI, EVIDENCE, CATALOG)
SCAN_FILES = (
    *(HISTOGRAM, MOTIFS, FILLED, READ_LENGTHS, READS, ANCHORS, CONTIGS, DEPTH, CATALOG_READS),
    *LOCATE_FILES,
)
COMPARE_FILES = (EXPANSIONS, LOCI, MOTIFS, HISTOGRAM, DISTRIBUTIONS, EVIDENCE)

SCAN_COMMANDS = ("trhist scan", "trhist merge", "trhist locate")
