#!/bin/sh
# Finds the repeat expansions of a simulated patient, against three relatives.
# Usage: run.sh OUTPUT_FOLDER
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${1:?give an output folder}

scan() {
    sample=$1
    shift
    seqtools trhist scan "$@" --reference "$here/reference.fa" --catalog "$here/catalog.bed" \
        -o "$out/$sample" --force
}

# The patient was sequenced on two lanes: R1 then R2 for each.
scan patient "$here"/patient_L?_R?.fastq.gz --report
for control in mother father sibling; do
    scan "$control" "$here/$control"_R?.fastq.gz --quiet
done

seqtools trhist compare --case "$out/patient" \
    --control "$out/mother" --control "$out/father" --control "$out/sibling" \
    -o "$out/calls" --force --report
cut -f 1-10,14 "$out/calls/expansions.tsv"
