# Without the option it is only compiled, so that it keeps up with the code.
if get_option('fuzzer')
  executable('fuzz-jenkinsfile', 'jenkinsfile.c', dependencies: core, link_args: '-fsanitize=fuzzer')
else
  static_library('fuzz-jenkinsfile', 'jenkinsfile.c', dependencies: core)
endif
