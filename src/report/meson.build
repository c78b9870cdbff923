sources += files(
  'checkstyle.c',
  'cpd.c',
  'decode.c',
  'junit.c',
  'lax_json.c',
  'listing.c',
  'pmd.c',
  'report.c',
  'sarif.c',
  'sink.c',
  'spotbugs.c',
  'xml.c',
)
