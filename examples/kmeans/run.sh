#!/bin/sh
# Group the genes of a simulated RNA-seq time course by their response.  Usage: run.sh OUTPUT_FOLDER
set -eu
here=$(dirname "$0")
out=${1:?give an output folder}
mkdir -p "$out"

# Find the responses among the genes that change most, and let the silhouette choose k.
seqtools kmeans "$here/counts.tsv" --replicates "$here/samples.csv" \
    --min-expression 20 --top-variable 600 -k 2..12 \
    --report --treeview -o "$out/responses" --force

# Then place every gene that follows one of them closely.
seqtools kmeans "$here/counts.tsv" --assign "$out/responses/centroids.tsv" \
    --min-expression 20 --min-correlation 0.9 -o "$out/all-genes" --force

# One gene list for each cluster, as enrichment tools take them.
rm -f "$out"/genes-in-cluster-*.txt
out=$out awk -F '\t' 'NR > 1 && $2 != "NA" {
    print $1 > (ENVIRON["out"] "/genes-in-cluster-" $2 ".txt")
}' "$out/all-genes/clusters.tsv"
echo "Gene lists are in $out; open $out/responses/report.html"
