sources += files(
  'diagnostic.c',
  'lexer.c',
  'parse_class.c',
  'parse_declaration.c',
  'parse_expression.c',
  'parse_statement.c',
  'parser.c',
  'syntax.c',
)
