foreach name, source : {
  'agents': 'agents.c',
  'far-end': 'far_end.c',
  'lint': 'lint_speed.c',
  'load': 'load.c',
}
  executable('bench-' + name, source, dependencies: core)
endforeach
