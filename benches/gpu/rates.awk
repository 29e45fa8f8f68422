# The table of each side's best rate. A line is: problem, side, variant, TFLOP/s, with tabs between. One side is `peer`.
BEGIN { FS = "\t" }
$2 != "peer" && !(($1, $2) in rate) { problems[++count] = $1; sides[count] = $2 }
$4 + 0 >= rate[$1, $2] + 0 { rate[$1, $2] = $4; variant[$1, $2] = $3 }

function best(problem, side) {
  if (!((problem, side) in rate)) return "none"
  return sprintf("%.1f", rate[problem, side]) (variant[problem, side] == "" ? "" : " (" variant[problem, side] ")")
}

END {
  print "| Problem | Code | " peer ", TFLOP/s | lazyhip, TFLOP/s | Share of the peer's rate |\n|---|---|--:|--:|--:|"
  for (row = 1; row <= count; row++) {
    problem = problems[row]
    share = (problem, "peer") in rate ? sprintf("%.2f", rate[problem, sides[row]] / rate[problem, "peer"]) : "none"
    print "| " problem " | " sides[row] " | " best(problem, "peer") " | " best(problem, sides[row]) " | " share " |"
  }
}
