- hosts: gpu
  become: true
  vars:
    nested: {b: [1, two, null], a: {c: true}}
    namespace: mine
    user: me
    tables: {0: a100, 12.4: "9.1", big: 1_000_000}
    number: "{{ 1 + 1 }}"
    gathered: "{% set found = [] %}{% for each in 'ab' %}{% set _ = found.append(each) %}{% endfor %}{{ found }}"
  tasks:
    - {name: a file, template: {src: expressions.j2, dest: /srv/expressions}}
    - name: inline
      copy:
        dest: /srv/inline
        content: |
          {{ 'gpu07' | regex_replace('^gpu(\d+)$', 'n\1') }} {{ 'a\nb' | length }} {{ number + 1 }} {{ gathered | last }}
          {% if true %}
            kept
          {% endif %}
    - name: escapes in one line
      copy: dest=/srv/escapes content="{{ ['a', 'b'] | join('\n') }} {{ '12.4' | regex_replace('\\.', '-') }}"
    - {name: one line, copy: "content='a\\tb {{ 'c d' | upper }}\\n' dest={{ '/srv' }}/line mode={{ none | default(omit, true) }}"}
