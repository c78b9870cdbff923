executable('bench-lint', 'lint_speed.c', dependencies: core)
