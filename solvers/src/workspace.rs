//! The memory that a solver's statements name.

use std::collections::HashMap;

use vcl::{Device, Matrix, Operand, Scalar, Vector};

use crate::error::Result;
use crate::operator::Function;
use crate::real::{Real, narrow, widen};

pub(crate) struct Workspace<T> {
    pub device: Device,
    vectors: HashMap<&'static str, Vector<T>>,
    scalars: HashMap<&'static str, Scalar<T>>,
    /// Those above, and any others.
    operands: HashMap<&'static str, Operand>,
}

impl<T: Real> Workspace<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            vectors: HashMap::new(),
            scalars: HashMap::new(),
            operands: HashMap::new(),
        }
    }

    pub fn bind(&mut self, name: &'static str, operand: impl Into<Operand>) {
        self.operands.insert(name, operand.into());
    }

    /// Adds a vector for each word of `names`, unless it has one of that name and length.
    pub fn add_vectors(&mut self, names: &'static str, len: usize) -> Result<()> {
        for name in names.split_whitespace() {
            if self
                .vectors
                .get(name)
                .is_none_or(|known| known.len() != len)
            {
                let mut vector = Vector::zeros(&self.device, len)?;
                self.bind(name, &mut vector);
                self.vectors.insert(name, vector);
            }
        }
        Ok(())
    }

    pub fn add_scalars(&mut self, names: &'static str) -> Result<()> {
        for name in names.split_whitespace() {
            if !self.scalars.contains_key(name) {
                let mut scalar = Scalar::new(&self.device, T::default())?;
                self.bind(name, &mut scalar);
                self.scalars.insert(name, scalar);
            }
        }
        Ok(())
    }

    pub fn add_matrix(
        &mut self,
        name: &'static str,
        rows: usize,
        cols: usize,
    ) -> Result<Matrix<T>> {
        let mut matrix = Matrix::zeros(&self.device, rows, cols)?;
        self.bind(name, &mut matrix);
        Ok(matrix)
    }

    pub fn operands(&self) -> impl Iterator<Item = (&str, Operand)> {
        self.operands
            .iter()
            .map(|(&name, operand)| (name, operand.clone()))
    }

    pub fn vector(&mut self, name: &str) -> &mut Vector<T> {
        self.vectors.get_mut(name).expect("the vector was added")
    }

    /// Waits for the device, and reads a scalar or a vector.
    pub fn read(&self, name: &str) -> Result<Vec<f64>> {
        Ok(match self.scalars.get(name) {
            Some(scalar) => vec![scalar.get()?.to_f64()],
            None => widen(&self.vectors[name].to_vec()?),
        })
    }

    pub fn write(&mut self, name: &str, values: &[f64]) -> Result<()> {
        match self.scalars.get_mut(name) {
            Some(scalar) => Ok(scalar.set(T::from_f64(values[0]))?),
            None => Ok(self.vector(name).copy_from_slice(&narrow(values))?),
        }
    }

    pub fn apply(&mut self, function: &Function<T>, from: &str, to: &str) -> Result<()> {
        let [Some(x), Some(y)] = self.vectors.get_disjoint_mut([from, to]) else {
            unreachable!("both vectors were added");
        };
        Ok(function.call((&*x).into(), y.into())?)
    }
}
