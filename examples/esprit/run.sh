#!/bin/sh
# From merged 16S reads to OTU tables, richness and a report. The reads are simulated.
# Usage: run.sh OUTPUT_FOLDER
set -eu
here=$(dirname "$0")
out=${1:?give an output folder}
mkdir -p "$out"

# One FASTQ file for each sample, with the V4 primers 515F and 806R still on.
seqtools esprit cluster "$here"/*.fastq.gz \
    --primer GTGYCAGCMGCCGCGGTAA --reverse-primer GGACTACNVGGGTWTCTAAT \
    --max-expected-errors 1 --level 0.03 --level 0.05 --report --force -o "$out/otus"

# Real reads hold chimeras, which inflate every estimate. vsearch removes them, sample by sample.
if command -v vsearch > /dev/null; then
    mkdir -p "$out/no-chimeras"
    for reads in "$here"/*.fastq.gz; do
        sample=$(basename "$reads" .fastq.gz)
        vsearch --quiet --fastx_uniques "$reads" --strand both --sizeout --fastaout - |
            vsearch --quiet --uchime_denovo - --sizein --sizeout \
                --nonchimeras "$out/no-chimeras/$sample.fasta"
    done
    seqtools esprit cluster "$out"/no-chimeras/*.fasta \
        --primer GTGYCAGCMGCCGCGGTAA --reverse-primer GGACTACNVGGGTWTCTAAT \
        --force -o "$out/otus-no-chimeras"
else
    echo "vsearch is not installed, so chimera removal is skipped" >&2
fi

echo "Richness at 3%, from $out/otus/richness.tsv:"
awk -F '\t' 'NR == 1 { print $1, $3, $4, $7 }
             $2 == "0.03" { printf "%s %d %d %.1f\n", $1, $3, $4, $7 }' "$out/otus/richness.tsv"
