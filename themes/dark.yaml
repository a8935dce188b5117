# For a dark room. The numbers are of the 256 colours that nearly every terminal has.
version: 1
palette:
  paper: "234"
  ink: "253"
  muted: "246"
  line: "240"
  highlight: "237"
  accent: "75"
  good: "114"
  warning: "221"
  danger: "210"
styles:
  text: ink on paper
  strong: ink bold
  faint: muted
  accent: accent
  selected: on highlight bold
  good: good
  warning: warning
  danger: danger
  lost: danger underlined
  frame: line
  focused_frame: accent
  badge: accent reversed bold
  protected: danger
