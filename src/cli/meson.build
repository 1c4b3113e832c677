program_sources = files(
  'about.c', 'analysis.c',
  'compare_sweeps.c',
  'compare.c', 'ctl.c', 'explain.c', 'extract.c', 'flags.c', 'main.c', 'replay.c', 'report.c',
  'rules.c', 'run.c', 'run_flags.c', 'run_input.c', 'scheduling.c', 'settings.c', 'setup.c',
  'summary.c', 'top.c', 'top_screen.c')
program_sources += files('merge.c')
