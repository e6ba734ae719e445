- hosts: gpu
  gather_facts: false
  tasks:
    - {name: before, copy: {content: a, dest: ~/before}, notify: never}
    - {name: between, debug: {msg: hello}}
    - {name: refused, copy: {content: b, dest: ~/owned, validate: "false %s"}}
    - {name: after, copy: {content: c, dest: ~/after}}
  handlers:
    - {name: never, command: touch /tmp/never}
