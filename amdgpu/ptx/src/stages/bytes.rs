//! Turns the masks and shifts that gather whole bytes into one `prmt`, and the two halves of a packed operation back
//! into one.

use crate::ir::{Access, Builder, Graph, Id, Kind, Op, rewrite};
use lazyhip_isa::ops::Function::*;
use lazyhip_isa::ops::{FloatMode, Type, Width};

/// Where each byte of a word comes from: a word and a byte's index in it, or `None` for zero.
type Bytes = [Option<(Id, u8)>; 4];

/// How many operations are looked through.
const MAX_DEPTH: usize = 6;

pub fn gather(graph: &Graph) -> Graph {
    rewrite(graph, |new, _, node| {
        let (Op::Or, Kind::Word, &[a, b]) = (node.op, node.kind, &node.args[..]) else { return None };
        let [a, b] = [a, b].map(|arg| bytes(&new.graph, new.get(arg), MAX_DEPTH));
        assemble(new, merged(a, b)?)
    })
}

fn merged(a: Bytes, b: Bytes) -> Option<Bytes> {
    (0..4)
        .all(|index| a[index].is_none() || b[index].is_none())
        .then(|| [0, 1, 2, 3].map(|index| a[index].or(b[index])))
}

fn bytes(graph: &Graph, word: Id, depth: usize) -> Bytes {
    let first = |count: u32| [0, 1, 2, 3].map(|index| (u32::from(index) < count).then_some((word, index)));
    let of = |arg: Id| bytes(graph, arg, depth - 1);
    let each = |byte: &dyn Fn(usize) -> Option<(Id, u8)>| Some([0, 1, 2, 3].map(byte));
    let (op, args) = graph.view(word);
    let constant = args.last().and_then(|&last| graph.constant(last)).map(|bits| bits as usize);
    let found = match (op, args, constant) {
        (Op::Constant(_, 0), ..) => Some(first(0)),
        (Op::Compute(_, Type::F16, _), ..) => Some(first(2)),
        (Op::Word(_), &[load], _) => match graph[load].op {
            Op::Load(Access { width: width @ (Width::U8 | Width::U16), .. }) => Some(first(width.bytes())),
            _ => None,
        },
        _ if depth == 0 => None,
        (Op::Or, &[a, b], _) => merged(of(a), of(b)),
        (Op::And, &[value, _], Some(mask))
            if mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)) =>
        {
            let value = of(value);
            each(&|index| value[index].filter(|_| mask >> (8 * index) & 1 == 1))
        }
        (Op::ShiftLeft, &[value, _], Some(by)) if by % 8 == 0 => {
            let value = of(value);
            each(&|index| value[index.checked_sub(by / 8)?])
        }
        (Op::ShiftRight { signed: false }, &[value, _], Some(by)) if by % 8 == 0 => {
            let value = of(value);
            each(&|index| *value.get(index + by / 8)?)
        }
        (Op::Permute, &[low, high, _], Some(nibbles)) if nibbles & 0x8888 == 0 => {
            let both = [of(low), of(high)];
            each(&|index| both.as_flattened()[nibbles >> (4 * index) & 7])
        }
        _ => None,
    };
    found.unwrap_or(first(4))
}

/// One operation that makes the word, if there is any.
fn assemble(new: &mut Builder, wanted: Bytes) -> Option<Id> {
    if let [Some((low, 0)), second, Some((high, 0)), fourth] = wanted
        && [second, fourth] == [Some((low, 1)), Some((high, 1))]
        && let Some(packed) = on_halves(new, low, high)
    {
        return Some(packed);
    }
    permuted(new, wanted)
}

fn permuted(new: &mut Builder, wanted: Bytes) -> Option<Id> {
    let (zero, mut sources, mut nibbles) = (new.word(0), Vec::new(), 0);
    for (index, byte) in wanted.into_iter().enumerate() {
        let (word, byte) = byte.unwrap_or((zero, 0));
        if !sources.contains(&word) {
            sources.push(word);
        }
        nibbles |=
            (4 * sources.iter().position(|&source| source == word)? as u32 + u32::from(byte)) << (4 * index);
    }
    let selectors = new.word(nibbles);
    match sources[..] {
        [only] if nibbles == 0x3210 => Some(only),
        [only] => Some(new.op(Op::Permute, &[only, zero, selectors])),
        [low, high] => Some(new.op(Op::Permute, &[low, high, selectors])),
        _ => None,
    }
}

fn on_halves(new: &mut Builder, low: Id, high: Id) -> Option<Id> {
    let op @ Op::Compute(function @ (Add | Sub | Mul | Fma | Min | Max), Type::F16, mode) = new.graph[low].op
    else {
        return None;
    };
    if new.graph[high].op != op || mode != FloatMode::default() {
        return None;
    }
    let pairs: Vec<_> =
        new.graph[low].args.iter().copied().zip(new.graph[high].args.iter().copied()).collect();
    let packed = |(low, high): (Id, Id)| {
        if let (Some(low), Some(high)) = (new.graph.constant(low), new.graph.constant(high)) {
            return Some(new.constant(Kind::Word, low & 0xffff | high << 16));
        }
        let [of_low, of_high] = [low, high].map(|half| bytes(&new.graph, half, MAX_DEPTH));
        permuted(new, [of_low[0], of_low[1], of_high[0], of_high[1]])
            .or_else(|| permuted(new, [(low, 0), (low, 1), (high, 0), (high, 1)].map(Some)))
    };
    let args: Vec<_> = pairs.into_iter().map(packed).collect::<Option<_>>()?;
    Some(new.op(Op::OnHalves(function), &args))
}
