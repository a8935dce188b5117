# White on black, with blue, yellow and orange, which stay apart without red-green vision.
version: 1
palette:
  paper: "16"
  ink: "231"
  muted: "251"
  line: "251"
  good: "117"
  warning: "226"
  danger: "208"
styles:
  text: ink on paper
  strong: ink bold
  faint: muted
  accent: good
  selected: reversed bold
  good: good
  warning: warning
  danger: danger bold
  lost: danger underlined
  frame: line
  focused_frame: ink bold
  badge: ink reversed bold
  protected: danger
