//! Steps that tell the outside world something.

use alloc::boxed::Box;
use alloc::vec::Vec;

use refcube_ir::printf::Piece;
use refcube_ir::{ConstantScalarValue, ElemType};

use super::{Step, step};
use crate::engine::{Machine, Regs};
use crate::inspect::{Event, Probe};
use crate::scalar::printf::convert;

/// Past this many bytes a launch prints no more, so that an endless loop cannot fill the memory.
const MOST_PRINTED: usize = 64 << 20;

pub fn printf(pieces: Vec<Piece>, types: Vec<ElemType>, args: Regs) -> Box<dyn Step> {
    step(move |m| {
        for lane in m.active.mask.lanes() {
            if m.printed.len() > MOST_PRINTED {
                return;
            }
            let mut operands = types.iter().zip(&args);
            for piece in &pieces {
                match piece {
                    Piece::Text(text) => print(m, text),
                    Piece::Conversion(how) => {
                        if let Some((&elem, &reg)) = operands.next()
                            && m.room.has(m.program.printf_size)
                        {
                            print(
                                m,
                                &convert(how, ConstantScalarValue { elem, bits: m.registers.get(reg, lane) }),
                            );
                        }
                    }
                }
            }
            if m.printed.len() > MOST_PRINTED {
                print(m, "\n[printf wrote 64 MiB; the rest is left out]\n");
            }
        }
    })
}

fn print(m: &mut Machine<'_>, text: &str) {
    match &mut m.sink {
        _ if m.room.is_spent() => {}
        // As in C, a kernel does not learn that its text went nowhere.
        Some(sink) => _ = sink.write_str(text),
        None if m.room.grants(|| m.printed.try_reserve(text.len())) => m.printed.push_str(text),
        None => {}
    }
}

pub fn probe(probe: Probe, args: Regs) -> Box<dyn Step> {
    step(move |m| {
        if let Some(observer) = m.observer.take() {
            observer.op(&Event::new(&probe, &args, m));
            m.observer = Some(observer);
        }
    })
}
