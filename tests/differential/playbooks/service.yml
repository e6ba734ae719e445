- hosts: gpu
  become: true
  gather_facts: false
  tasks:
    - {name: start, service: {name: probe, state: started, enabled: true}}
    - {name: start again, service: name=probe state=started enabled=yes}
    - {name: restart, service: {name: probe, state: restarted}}
    - {name: reload, service: {name: probe, state: reloaded}}
    - {name: stop, service: {name: probe, state: stopped, enabled: false}}
    - {name: stop again, service: {name: probe, state: stopped, enabled: false}}
    - {name: unknown, service: {name: none, state: started}, ignore_errors: true}
