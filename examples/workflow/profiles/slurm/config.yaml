# Needs snakemake-executor-plugin-slurm. Add slurm_account and slurm_partition to
# default-resources if your cluster has no defaults for them.
executor: slurm
jobs: 100
latency-wait: 60
rerun-incomplete: true

default-resources:
  mem_mb: 4000
  runtime: 240

# These hold a bwa index in memory, about 6 GB for a human genome.
set-resources:
  scan:
    mem_mb: 8000
  merge:
    mem_mb: 8000
