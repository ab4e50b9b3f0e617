# Paths are relative to this file. Leave out a section to skip that tool.
esprit:
  reads: ../esprit/*.fastq.gz  # one file a sample
  shards: 3
  distances_options: --primer GTGYCAGCMGCCGCGGTAA --reverse-primer GGACTACNVGGGTWTCTAAT
  hcluster_options: --level 0.03

trhist:
  samples: samples.tsv  # one row a lane; paths in it are relative to the sheet
  reference: ../trhist/reference.fa
  catalog: ../trhist/catalog.bed  # optional
  scan_options: ""
  compare_options: --report
