sources += files(
  'listing.c',
  'mirror_sweep.c',
  'source.c',
  'tree_job.c',
)
