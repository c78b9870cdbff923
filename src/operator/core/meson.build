sources += files(
  'audit.c',
  'backend.c',
  'call.c',
  'feed_source.c',
  'permit.c',
  'queries.c',
  'reconciler.c',
  'registry.c',
  'shares.c',
  'watch.c',
  'writes.c',
)
