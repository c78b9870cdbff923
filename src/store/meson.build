sources += files(
  'cache.c',
  'database.c',
  'documents.c',
  'files.c',
  'ledger.c',
  'migrate.c',
  'records.c',
  'results.c',
  'snapshot.c',
  'store.c',
)
