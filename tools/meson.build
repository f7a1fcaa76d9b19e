json_dep = dependency('json-glib-1.0', required: get_option('command'))
systemd_dep = dependency('libsystemd', required: get_option('systemd'))
curses_dep = dependency('ncursesw', required: get_option('top'), include_type: 'system')

subdir('conformance')

if json_dep.found()
  subdir('templates')
  conformance_program = executable('drover-conformance',
    dependencies: conformance_dep,
    install: true,
    install_rpath: '$ORIGIN/..' / get_option('libdir'),
  )
  install_man('drover.1')
  install_data('completion.sh', rename: 'drover', install_dir: get_option('datadir') / 'bash-completion/completions')

  # What drover and drover-top share.
  remote = static_library('remote',
    'common/print-error.c', 'remote/instance.c', 'remote/text.c', 'remote/values.c', instances_sources,
    dependencies: [drover_dep, json_dep],
  )
  top_program = []
  if curses_dep.found()
    top_program = executable('drover-top',
      'top/grid.c', 'top/main.c', 'top/model.c', 'top/paint.c', 'top/screen.c', 'top/sections.c',
      link_with: remote,
      dependencies: [drover_dep, json_dep, curses_dep, sanitizer_dep],
      install: true,
      install_rpath: '$ORIGIN/..' / get_option('libdir'),
    )
  endif

  drover_command = executable('drover',
    'cli/check.c', 'cli/graph.c', 'cli/inspect.c', 'cli/load.c', 'cli/log-output.c', 'cli/log-writer.c',
    'cli/main.c', 'cli/run.c',
    systemd_dep.found() ? 'cli/systemd.c' : [],
    'cli/plugin.c', 'cli/plugin-new.c', 'cli/plugin-test.c', templates,
    'cli/ctl.c', 'cli/ctl-object.c', 'cli/ctl-stop.c', 'cli/ps.c', 'cli/top.c',
    'cli/store.c', 'cli/store-locate.c', 'cli/store-print.c',
    link_with: remote,
    c_args: systemd_dep.found() ? '-DHAVE_SYSTEMD' : [],
    dependencies: [drover_dep, json_dep, systemd_dep, sanitizer_dep],
    install: true,
    install_rpath: '$ORIGIN/..' / get_option('libdir'),
  )
  alias_target('command', drover_command, top_program, plugins, plugin_directory_link)
endif
