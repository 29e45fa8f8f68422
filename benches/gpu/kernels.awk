# The table of the twelve kernels. Each file is what measure.hip printed, and is named for its column. The first is the peer's.
FILENAME == ARGV[1] { names[++count] = $1; bound[$1] = $2 }
{ microseconds[FILENAME, $1] = $3 }

END {
  printf "| Kernel | Bound by | %s, us |", ARGV[1]
  for (column = 2; column < ARGC; column++) { printf " %s |", ARGV[column]; rule = rule "--:|" }
  print "\n|---|---|--:|" rule
  for (row = 1; row <= count; row++) {
    name = names[row]
    printf "| %s | %s | %.1f |", name, bound[name], peer = microseconds[ARGV[1], name]
    for (column = 2; column < ARGC; column++) {
      if (!((ARGV[column], name) in microseconds)) { printf " none |"; has_gap[column] = 1; continue }
      printf " %.2f |", ratio = microseconds[ARGV[column], name] / peer
      logs[column] += log(ratio)
    }
    print ""
  }
  printf "| geometric mean | | |"
  for (column = 2; column < ARGC; column++) printf " %s |", has_gap[column] || !count ? "none" : sprintf("%.2f", exp(logs[column] / count))
  print ""
}
