foreach name : ['flow_state', 'shared_state', 'lists', 'eve', 'sinks']
  unit_tests += {name: files(name + '.c', 'rig.c')}
endforeach
