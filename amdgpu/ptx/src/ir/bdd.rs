//! Boolean functions of any number of variables, as reduced ordered binary decision diagrams.

use rustc_hash::FxHashMap;

/// Equal functions have equal handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Formula(u32);

impl Formula {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);
}

/// Variables are numbered from 1, and the highest is tested first. The two constants have variable 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    variable: u32,
    if_clear: Formula,
    if_set: Formula,
}

/// Operations recurse once for each variable, on a thread whose stack may be small.
const MAX_DEPTH: u16 = 200;

pub struct Diagrams {
    /// Each with the length of its longest path.
    decisions: Vec<(Decision, u16)>,
    numbered: FxHashMap<Decision, Formula>,
    choices: FxHashMap<[Formula; 3], Formula>,
    steps_left: usize,
}

impl Diagrams {
    pub fn new(steps: usize) -> Self {
        let constant = |value| (Decision { variable: 0, if_clear: value, if_set: value }, 0);
        Self {
            decisions: vec![constant(Formula::FALSE), constant(Formula::TRUE)],
            numbered: FxHashMap::default(),
            choices: FxHashMap::default(),
            steps_left: steps,
        }
    }

    /// A diagram can grow exponentially. Once the steps have run out, every result is meaningless.
    pub fn is_exhausted(&self) -> bool {
        self.steps_left == 0
    }

    /// Counts steps, and says whether any are left.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(steps);
        !self.is_exhausted()
    }

    pub fn variable(&mut self, variable: u32) -> Formula {
        self.decide(Decision { variable, if_clear: Formula::FALSE, if_set: Formula::TRUE })
    }

    fn root(&self, formula: Formula) -> Decision {
        self.decisions[formula.0 as usize].0
    }

    fn decide(&mut self, decision: Decision) -> Formula {
        if decision.if_clear == decision.if_set {
            return decision.if_set;
        }
        let [a, b] = [decision.if_clear, decision.if_set].map(|below| self.decisions[below.0 as usize].1);
        if a.max(b) == MAX_DEPTH {
            self.steps_left = 0;
            return Formula::TRUE;
        }
        *self.numbered.entry(decision).or_insert_with(|| {
            self.decisions.push((decision, a.max(b) + 1));
            Formula(self.decisions.len() as u32 - 1)
        })
    }

    /// `if_set` where `condition` holds, and `if_clear` elsewhere.
    pub fn choose(&mut self, condition: Formula, if_set: Formula, if_clear: Formula) -> Formula {
        match (condition, if_set, if_clear) {
            (Formula::TRUE, ..) => return if_set,
            (Formula::FALSE, ..) => return if_clear,
            (_, Formula::TRUE, Formula::FALSE) => return condition,
            _ if if_set == if_clear => return if_set,
            _ => {}
        }
        let operands = [condition, if_set, if_clear];
        if let Some(&known) = self.choices.get(&operands) {
            return known;
        }
        if !self.spend(1) {
            return Formula::TRUE;
        }
        let roots = operands.map(|operand| self.root(operand));
        let variable = roots.iter().fold(0, |highest, root| highest.max(root.variable));
        let [if_clear, if_set] = [false, true].map(|value| {
            let [a, b, c] = std::array::from_fn(|index| match roots[index] {
                root if root.variable != variable => operands[index],
                root if value => root.if_set,
                root => root.if_clear,
            });
            self.choose(a, b, c)
        });
        let result = self.decide(Decision { variable, if_clear, if_set });
        self.choices.insert(operands, result);
        result
    }

    pub fn not(&mut self, a: Formula) -> Formula {
        self.choose(a, Formula::FALSE, Formula::TRUE)
    }

    pub fn and(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(a, b, Formula::FALSE)
    }

    pub fn and_not(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(b, Formula::FALSE, a)
    }

    pub fn or(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(a, Formula::TRUE, b)
    }

    /// Removes the variables from `first` on, all at once. The lowest are replaced by `values`, and the others
    /// are quantified existentially. `known` holds the results of earlier calls with the same arguments.
    pub fn eliminate(
        &mut self,
        formula: Formula,
        first: u32,
        values: &[Formula],
        known: &mut FxHashMap<Formula, Formula>,
    ) -> Formula {
        let Decision { variable, if_clear, if_set } = self.root(formula);
        let Some(index) = variable.checked_sub(first) else { return formula };
        if let Some(&result) = known.get(&formula) {
            return result;
        }
        let [if_clear, if_set] = [if_clear, if_set].map(|below| self.eliminate(below, first, values, known));
        let result = match values.get(index as usize) {
            Some(&value) => self.choose(value, if_set, if_clear),
            None => self.or(if_set, if_clear),
        };
        known.insert(formula, result);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_functions_have_one_handle() {
        let mut diagrams = Diagrams::new(1000);
        let [exec, condition] = [1, 2].map(|number| diagrams.variable(number));
        let (then, otherwise) = (diagrams.and(exec, condition), diagrams.and_not(exec, condition));
        assert_eq!(diagrams.or(then, otherwise), exec);
        assert_eq!(diagrams.and(then, otherwise), Formula::FALSE);
    }

    #[test]
    fn variables_are_replaced_all_at_once() {
        let mut diagrams = Diagrams::new(1000);
        let [outer, a, b, later] = [1, 2, 3, 4].map(|number| diagrams.variable(number));
        let (only_a, only_b) = (diagrams.and_not(a, b), diagrams.and_not(b, a));
        let formula = [outer, later].into_iter().fold(only_a, |all, term| diagrams.and(all, term));
        let swapped = diagrams.eliminate(formula, 2, &[b, a], &mut FxHashMap::default());
        assert_eq!(swapped, diagrams.and(outer, only_b));
    }

    #[test]
    fn work_and_depth_are_bounded() {
        for (steps, variables, is_exhausted) in [(1000, 100, false), (50, 100, true), (1000, 300, true)] {
            let mut diagrams = Diagrams::new(steps);
            (1..=variables).fold(Formula::TRUE, |all, number| {
                let term = diagrams.variable(number);
                diagrams.and(all, term)
            });
            assert_eq!(diagrams.is_exhausted(), is_exhausted);
        }
    }
}
