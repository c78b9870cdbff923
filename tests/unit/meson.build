criterion = dependency('criterion', required: get_option('unit_tests'))
if criterion.found()
  unit_tests = executable('unit-tests',
    files(
      'fakes/fake_clock.c',
      'fakes/fake_link.c',
      'test_assignment.c',
      'test_catalog.c',
      'test_cell_retry.c',
      'test_cell_runners.c',
      'test_cell_step_runner.c',
      'test_clock.c',
      'test_cloud_protocol.c',
      'test_containers.c',
      'test_credential.c',
      'test_cron.c',
      'test_crypto.c',
      'test_destination.c',
      'test_discard.c',
      'test_encoding.c',
      'test_estimate.c',
      'test_fakes.c',
      'test_fence.c',
      'test_forge.c',
      'test_frames.c',
      'test_glob.c',
      'test_groovy.c',
      'test_identity.c',
      'test_jenkins.c',
      'test_label_expr.c',
      'test_marks.c',
      'test_mask.c',
      'test_migrate.c',
      'test_operator_api.c',
      'test_operator_fleet.c',
      'test_operator_runs.c',
      'test_patch.c',
      'test_pods.c',
      'test_report.c',
      'test_repository.c',
      'test_runner_config.c',
      'test_schedule.c',
      'test_text.c',
      'test_tree.c',
      'test_workers.c',
      'test_workspace.c',
      'test_yaml.c',
    ),
    c_args: '-DVR_TESTS_DIRECTORY="@0@"'.format(meson.project_source_root() / 'tests'),
    # For fakes/fake_clock.c.
    link_args: '-Wl,--wrap=vr_monotonic_ms,--wrap=vr_wall_ms,--wrap=epoll_wait',
    include_directories: generated_headers,
    dependencies: [core, criterion])
  test('unit', unit_tests)

  # Apart, since it replaces the C library's calls.
  fault_tests = executable('fault-tests', files('disk.c', 'test_faults.c'), dependencies: [core, criterion])
  test('faults', fault_tests, timeout: 600)
endif
