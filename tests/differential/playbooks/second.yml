- hosts: all
  gather_facts: false
  vars: {whose: play}
  tasks:
    - {name: facts outlive their play, copy: {content: "{{ learnt }} {{ whose }} {{ said.rc }}", dest: ~/second}}
    - {name: handlers by item, copy: {dest: "~/{{ item }}", content: a}, loop: [import], notify: "reload {{ item }}"}
  handlers:
    - {name: earlier, shell: echo earlier >>~/handled}
    - {name: "reload {{ whose }}", shell: echo reload >>~/handled, notify: earlier}
