foreach name : ['flow_state', 'shared_state', 'lists', 'eve', 'sinks']
  unit_tests += {name: files(name + '.c', 'rig.c')}
endforeach
unit_tests += {'spool': files('spool.c'), 'shelf': files('shelf.c')}
