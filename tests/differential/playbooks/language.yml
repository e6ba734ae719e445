- hosts: gpu
  become: true
  vars:
    from_file: play
    played: "{{ level }} + {{ grouped }}"
    users: [{name: guest}, {name: careful}]
  vars_files:
    - ["vars/{{ ansible_distribution_release }}.yml", "vars/{{ ansible_os_family }}.yml"]
  environment: {OUTER: play, INNER: play}
  tasks:
    - {name: learn, set_fact: {learnt: set, extra: set, seen: []}}
    - name: precedence
      copy: {content: "{{ [played, from_file, learnt, extra, filed, tasked] }}\n", dest: /srv/precedence}
      vars: {tasked: task, learnt: task}
    - name: a result
      shell: echo "$OUTER $INNER $(id -un)"; pwd; printf '%s%s 1 }}\n' { {; echo oops >&2
      args: {chdir: /srv}
      environment: {INNER: task}
      register: said
      changed_when: false
    - {name: it is data, copy: {content: "{{ said.stdout_lines }} {{ said.stderr }} {{ said is changed }}", dest: /srv/said}}
    - {name: once, command: touch "/srv/made $HOME" chdir=/srv creates=/srv/once, failed_when: false}
    - {name: creates, command: {argv: [touch, /srv/once], creates: /srv/once}, notify: [restart, topic]}
    - {name: removes, command: rm /srv/none removes=/srv/none}
    - {name: standard input, command: {cmd: tee /srv/input, stdin: text}, register: teed, changed_when: "'x' not in teed.stdout"}
    - {name: tolerated, command: "false", register: refused, ignore_errors: true}
    - {name: no such program, command: nvidia-smi-here, register: absent, failed_when: absent.rc != 2, changed_when: false}
    - {name: failed by the playbook, command: "true", failed_when: [true, 1 < 2], ignore_errors: true}
    - {name: skipped, command: "false", when: [refused is failed, refused.rc == 0], register: passed_over}
    - {name: outcomes, assert: {that: [passed_over is skipped, refused is failed, absent is succeeded]}}
    - {name: a false assertion, assert: {that: 1 == 2, fail_msg: "no"}, ignore_errors: true}
    - {name: undefined, debug: {msg: "{{ nothing[learnt] }}"}, ignore_errors: true}
    - {name: until, shell: "echo >>/tmp/tries; wc -l </tmp/tries", register: tries, until: tries.stdout | int % 3 == 0, delay: 0}
    - {name: in vain, command: "true", register: vain, until: vain.rc == 1, retries: 1, delay: 0, ignore_errors: true}
    - name: a loop
      file: {path: "~/{{ user.name }}-{{ at }}", state: directory}
      become_user: "{{ user.name }}"
      loop: "{{ users }}"
      loop_control: {loop_var: user, index_var: at, label: "{{ at }}"}
      register: looped
      when: user.name != 'careful'
    - {name: with_items, set_fact: {seen: "{{ seen + [item] }}"}, with_items: [a, [b, c], [[d]]]}
    - {name: an empty loop, command: "false", loop: []}
    - {name: a loop over nothing, command: "false", loop: "{{ extras }}", when: extras is defined}
    - {name: a loop goes on, shell: "touch /srv/item{{ item }}; exit {{ item }}", loop: [1, 0], ignore_errors: true}
    - name: what the loops left
      copy:
        content: "{{ seen }} {{ tries.attempts }} {{ looped.results | map(attribute='user.name') | list }} {{ looped.results | select('skipped') | list | length }}"
        dest: /srv/loops
    - name: a mistake in one item
      copy: {dest: "/srv/turn{{ item.n }}", content: "{{ item[learnt] }}"}
      loop: [{n: 1, set: a}, {n: 2}, {n: 3, set: b}]
      ignore_errors: "{{ item.n == 2 or true }}"
    - {name: omit, copy: {dest: /srv/omit, content: {a: 1, b: "{{ nothing | default(omit) }}"}}, environment: "{{ omit }}"}
    - {name: secret, copy: {content: hush, dest: /srv/secret}, no_log: true}
    - {name: say, debug: var=seen}
    - import_tasks: tasks/imported.yml
      vars: {given: import, own: import}
      when: seen | length > 1
  handlers:
    - {name: listener, shell: echo listener >>/srv/handled, listen: topic, notify: last}
    - {name: restart, shell: echo restart >>/srv/handled}
    - {name: idle, command: "false"}
    - {name: last, shell: echo last >>/srv/handled}
- import_playbook: second.yml
  vars: {whose: import}
