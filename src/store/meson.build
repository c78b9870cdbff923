sources += files(
  'cache.c',
  'database.c',
  'documents.c',
  'files.c',
  'history.c',
  'ledger.c',
  'migrate.c',
  'pages.c',
  'records.c',
  'results.c',
  'snapshot.c',
  'store.c',
)
